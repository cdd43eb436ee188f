import torch

from harness.known.patches.inductor import calling_the_kernel_if, dtype_of
from harness.known.patches.patching import Patch


def any_of_bytes_is_bool() -> Patch:
    """For bytes it is eager's kernel."""
    return calling_the_kernel_if("any", lambda node: dtype_of(node) == torch.uint8)
