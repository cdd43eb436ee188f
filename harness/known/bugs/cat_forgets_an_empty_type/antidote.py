from typing import Any

import torch

from harness.known.patches.inductor import decomposing
from harness.known.patches.patching import Patch


def cat_forgets_an_empty_type() -> Patch:
    """The result is promoted by every operand."""

    def cat(own: Any, tensors: list[torch.Tensor], *args: Any) -> Any:
        if (result := own(tensors, *args)) is NotImplemented:
            return result
        for each in tensors:
            result = result.to(torch.promote_types(result.dtype, each.dtype))
        return result

    return decomposing(torch.ops.aten.cat.default, cat)
