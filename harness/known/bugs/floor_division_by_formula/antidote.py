import torch

from harness.known.patches.inductor import calling_the_kernel_if, dtype_of
from harness.known.patches.patching import Patch


def floor_division_by_formula() -> Patch:
    """It is eager's kernel."""

    def rounds_floats_down(node: torch.fx.Node) -> bool:
        return node.kwargs.get("rounding_mode") == "floor" and dtype_of(node).is_floating_point

    return calling_the_kernel_if("div", rounds_floats_down)
