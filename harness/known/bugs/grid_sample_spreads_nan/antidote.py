import torch

from harness.known.patches.inductor import calling_the_kernel_of
from harness.known.patches.patching import Patch


def grid_sample_spreads_nan() -> Patch:
    """It is eager's kernel."""
    return calling_the_kernel_of(torch.ops.aten.grid_sampler_2d.default)
