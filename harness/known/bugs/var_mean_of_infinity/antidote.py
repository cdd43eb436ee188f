import torch

from harness.known.patches.inductor import calling_the_kernel_of
from harness.known.patches.patching import Patch


def var_mean_of_infinity() -> Patch:
    """`var_mean` is eager's kernel."""
    return calling_the_kernel_of(torch.ops.aten.var_mean.correction)
