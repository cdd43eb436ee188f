import torch

from harness.known.patches.inductor import calling_the_kernel_of
from harness.known.patches.patching import Patch, together


def elu_gradient_at_nan() -> Patch:
    """The backwards of `elu`, `hardswish` and `hardtanh` are eager's kernels."""
    aten = torch.ops.aten
    ops = aten.elu_backward.default, aten.hardswish_backward.default, aten.hardtanh_backward.default
    return together(*map(calling_the_kernel_of, ops))
