import torch

from harness.known.patches.inductor import calling_the_kernel_if, dtype_of
from harness.known.patches.patching import Patch


def bytes_reduced_with_spare_lanes() -> Patch:
    """A reduction over bytes is eager's kernel."""

    def is_over_bytes(node: torch.fx.Node) -> bool:
        is_widened = node.target.overloadpacket in (torch.ops.aten.sum, torch.ops.aten.prod)  # type: ignore[union-attr]
        return dtype_of(node if is_widened else node.args[0]) in (torch.int8, torch.uint8)

    return calling_the_kernel_if("amin amax min max argmin argmax sum prod", is_over_bytes)
