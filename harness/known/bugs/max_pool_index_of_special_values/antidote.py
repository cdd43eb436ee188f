import torch

from harness.known.patches.inductor import calling_the_kernel_of
from harness.known.patches.patching import Patch, together


def max_pool_index_of_special_values() -> Patch:
    """Max pools are eager's kernels."""
    aten = torch.ops.aten
    ops = aten.max_pool2d_with_indices.default, aten.max_pool3d_with_indices.default, aten.adaptive_max_pool2d.default
    return together(*map(calling_the_kernel_of, ops))
