import torch

from harness.known.patches.inductor import keeping_no_ops
from harness.known.patches.patching import Patch


def adding_zeros_keeps_the_sign() -> Patch:
    """Adding zeros is not removed for floats."""
    add = torch.ops.aten.add.Tensor
    return keeping_no_ops(lambda node: node.target is add and node.meta["val"].is_floating_point())
