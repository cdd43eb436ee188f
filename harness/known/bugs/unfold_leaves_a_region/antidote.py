import torch

from harness.known.patches.inductor import calling_the_kernel_of
from harness.known.patches.patching import Patch


def unfold_leaves_a_region() -> Patch:
    """`unfold` is eager's view."""
    return calling_the_kernel_of(torch.ops.aten.unfold.default)
