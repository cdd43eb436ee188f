from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode

from harness.known.patches.patching import Patch, around


def write_loses_strides() -> Patch:
    """The result is copied into the tensor."""
    names = ("cumsum", "cumprod", "scatter", "scatter_add", "index_add", "index_copy", "masked_scatter")
    without_the_underscore = {getattr(torch.ops.aten, f"{each}_"): getattr(torch.ops.aten, each) for each in names}

    def dispatch(original: Any, mode: Any, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        plain = without_the_underscore.get(getattr(op, "overloadpacket", None))
        if plain and not args[0].is_contiguous():
            result = original(mode, getattr(plain, op._overloadname), types, args, kwargs)
            op, args, kwargs = torch.ops.aten.copy_.default, (args[0], result), {}
        return original(mode, op, types, args, kwargs)

    return around(FunctionalTensorMode, "__torch_dispatch__", dispatch)
