from typing import Any

import torch
from torch._inductor.index_propagation import IndexPropagation

from harness.known.patches.patching import Patch, around


def narrow_range_does_not_wrap() -> Patch:
    """Arithmetic in a narrow type is left to the kernel."""

    def propagate(original: Any, handler: Any, name: str, args: Any, kwargs: Any) -> Any:
        result = original(handler, name, args, kwargs)
        is_narrow = result.is_symbolic and result.value.dtype in (torch.int8, torch.uint8, torch.int16)
        return handler.fallback(name, args, kwargs) if is_narrow and not result.value.is_constant() else result

    return around(IndexPropagation, "propagate_sympy", propagate)
