import torch

from harness.known.patches.inductor import calling_the_kernel_if
from harness.known.patches.patching import Patch


def argmax_over_two_layouts() -> Patch:
    """Where a strided tensor is in the graph, the index over all axes is eager's kernel."""

    def may_be_reordered(node: torch.fx.Node) -> bool:
        values = [each.meta.get("val") for each in node.graph.nodes]
        is_strided = any(torch.is_tensor(each) and each.dim() > 1 and each.stride(-1) != 1 for each in values)
        return is_strided and node.args[1:2] in ((), (None,))

    return calling_the_kernel_if("argmax argmin", may_be_reordered)
