import torch

from harness.known.patches.inductor import calling_the_kernel_of
from harness.known.patches.patching import Patch


def bernoulli_float64() -> Patch:
    """`bernoulli` draws with eager's kernel."""
    return calling_the_kernel_of(torch.ops.aten.bernoulli.default)
