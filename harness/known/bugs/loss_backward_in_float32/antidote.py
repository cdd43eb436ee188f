import torch

from harness.known.patches.inductor import calling_the_kernel_of
from harness.known.patches.patching import Patch


def loss_backward_in_float32() -> Patch:
    """The backward of `nll_loss` is eager's kernel."""
    return calling_the_kernel_of(torch.ops.aten.nll_loss_backward.default)
