from typing import Any

import torch

from harness.known.patches.inductor import calling_the_kernel_if
from harness.known.patches.patching import Patch


def maximum_not_found_again() -> Patch:
    """Tensors in half precision are compared by eager's kernel, which reads them as they are stored."""

    def in_half(*operands: Any) -> bool:
        return all(each.get_dtype() in (torch.bfloat16, torch.float16) for each in operands if hasattr(each, "data"))

    return calling_the_kernel_if(torch.ops.aten.eq.Tensor, in_half)
