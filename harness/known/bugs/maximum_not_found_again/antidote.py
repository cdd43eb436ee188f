from typing import Any

import torch

from harness.known.patches.inductor import calling_the_kernel_if
from harness.known.patches.patching import Patch


def maximum_not_found_again() -> Patch:
    """Tensors in half precision are compared by eager's kernel, which reads them as they are stored."""

    def in_half(node: Any) -> bool:
        dtypes = [each.meta["val"].dtype for each in node.all_input_nodes if torch.is_tensor(each.meta["val"])]
        return node.target is torch.ops.aten.eq.Tensor and {torch.bfloat16, torch.float16}.issuperset(dtypes)

    return calling_the_kernel_if("eq", in_half)
