from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode

from harness.known.patches.patching import Patch, around


def write_through_unfold() -> Patch:
    """Functionalization gets `as_strided` in the place of an `unfold` whose windows do not overlap."""

    def dispatch(original: Any, mode: Any, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op is torch.ops.aten.unfold.default and args[0].dim() and args[2] <= args[3]:
            tensor, axis, size, step = args
            sizes, strides = [*tensor.shape, size], [*tensor.stride(), tensor.stride(axis)]
            sizes[axis % tensor.dim()] = (tensor.shape[axis] - size) // step + 1
            strides[axis % tensor.dim()] *= step
            op, args = torch.ops.aten.as_strided.default, (tensor, sizes, strides, tensor.storage_offset())
        return original(mode, op, types, args, kwargs)

    return around(FunctionalTensorMode, "__torch_dispatch__", dispatch)
