"""What tensors and modules keep to themselves."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import _disable_current_modes


def is_faking(types: Any) -> bool:
    """Whether an op on these types only works out shapes, as DTensor does before it calls one."""
    in_a_fake_mode = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None
    return in_a_fake_mode or any(issubclass(each, FakeTensor) for each in types)


def version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def set_version(tensor: torch.Tensor, version: int) -> None:
    if not tensor.is_inference():
        torch._C._autograd._unsafe_set_version_counter((tensor,), (version,))


def surely_contiguous(tensor: torch.Tensor) -> bool:
    """Asking a tensor of symbolic size would add guards, so this goes by the sizes seen while tracing."""
    if tensor.layout != torch.strided:
        return False
    sizes = [_hint(size) for size in tensor.shape]
    strides = [_hint(stride) for stride in tensor.stride()]
    if None in sizes or None in strides:
        return tensor.dim() <= 1
    return all(size <= 1 or strides[at] == math.prod(sizes[at + 1 :]) for at, size in enumerate(sizes))


def traced_bytes(tensor: torch.Tensor) -> int:
    return tensor.element_size() * math.prod(_hint(size) or 0 for size in tensor.shape)


def _hint(size: Any) -> Any:
    return size.node.hint if isinstance(size, torch.SymInt) else size


def holds_values(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and bool(tensor.numel()) and not (tensor.is_meta or tensor._is_zerotensor())


def hook_tables_of(tensor: torch.Tensor) -> list[Any]:
    """Each is None until the tensor gets its first hook of that kind."""
    return [tensor._backward_hooks, tensor._post_accumulate_grad_hooks]


def is_transformed(tensor: torch.Tensor) -> bool:
    """Whether it stands for another tensor inside `vmap` or `grad`."""
    return torch._C._functorch.is_functorch_wrapped_tensor(tensor)


def is_the_only_holder(tensor: torch.Tensor) -> bool:
    """Whether no other tensor shares its memory. The storage object that is asked counts as one more."""
    return torch._C._storage_Use_Count(tensor.untyped_storage()._cdata) <= 2


@contextlib.contextmanager
def without_watchers() -> Iterator[None]:
    """For the harness's own ops in the middle of a case's."""
    with torch._C.DisableTorchFunction(), _disable_current_modes(), temporarily_clear_interpreter_stack():
        yield
