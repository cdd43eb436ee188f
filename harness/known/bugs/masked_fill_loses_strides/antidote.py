from typing import Any
from unittest import mock

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode

from harness.known.patches.patching import Patch


def masked_fill_loses_strides() -> Patch:
    """The functional result is copied into the layout of the tensor that was written."""
    original = FunctionalTensorMode.__torch_dispatch__
    aten = torch.ops.aten

    def dispatch(mode: Any, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_strided_fill = op is aten.masked_fill_.Scalar and not torch._prims_common.is_contiguous_or_false(args[0])
        if not is_strided_fill:
            return original(mode, op, types, args, kwargs)
        filled = original(mode, aten.masked_fill.Scalar, types, args, kwargs)
        return original(mode, aten.copy_.default, types, (args[0], filled), {})

    return mock.patch.object(FunctionalTensorMode, "__torch_dispatch__", dispatch)
