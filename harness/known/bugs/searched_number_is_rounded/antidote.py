import torch

from harness.known.patches.inductor import calling_the_kernel_of
from harness.known.patches.patching import Patch, together


def searched_number_is_rounded() -> Patch:
    """For a Python number these are eager's kernels."""
    return together(*map(calling_the_kernel_of, (torch.ops.aten.bucketize.Scalar, torch.ops.aten.searchsorted.Scalar)))
