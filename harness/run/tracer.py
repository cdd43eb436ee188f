"""Watching ops run. An op is known by its name and the bits that go in and out, not by any metadata."""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from harness.repro.trees import flat_tensors
from harness.run.compat.fx import boxed, is_boxed
from harness.run.compat.ops import (
    HigherOrderOperator,
    TorchDispatchMode,
    is_view,
    op_name,
    runs_its_bodies,
    written_arguments,
)
from harness.run.compat.tensors import FakeTensor, holds_values

_SAMPLE = 4096  # elements of a larger tensor that stand for it


class Key(NamedTuple):
    """Equal for the same op on the same values, in eager and in a graph, in place or not."""

    name: str
    inputs: tuple[int, ...]
    results: tuple[int, ...]


class Executed(NamedTuple):
    op: Any
    key: Key
    reads: list[torch.Tensor]
    results: list[torch.Tensor]
    writes: list[torch.Tensor]


def fingerprint(tensor: torch.Tensor) -> int:
    if not holds_values(tensor):
        return hash((tensor.shape, tensor.dtype))
    sample = tensor
    if tensor.numel() > _SAMPLE:
        sample = tensor.detach().reshape(-1)[:: tensor.numel() // _SAMPLE | 1]
    if not (sample.is_cpu and sample.is_contiguous()):
        sample = sample.detach().cpu().contiguous()
    return hash((tensor.shape, tensor.dtype, ctypes.string_at(sample.data_ptr(), sample.nbytes)))


class BodyWatchingMode(TorchDispatchMode):
    """A dispatch mode that also sees the ops in the bodies of control flow and subgraphs."""

    supports_higher_order_operators = True

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if types and any(issubclass(each, FakeTensor) for each in types):
            return op(*args, **kwargs)
        if isinstance(op, HigherOrderOperator) and runs_its_bodies(op):
            return op(*(self._watched(each) if callable(each) else each for each in args), **kwargs)
        return self.run(op, args, kwargs)

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        raise NotImplementedError

    def _watched(self, body: Callable[..., Any]) -> Callable[..., Any]:
        def watched(*args: Any, **kwargs: Any) -> Any:
            with self:
                return body(*args, **kwargs)

        return boxed(watched) if is_boxed(body) else watched


class Tracer(BodyWatchingMode):
    """Reports each op to `on_op`, and counts the bytes that ops allocate and that are still alive."""

    def __init__(self, on_op: Callable[[Executed], None]) -> None:
        super().__init__()
        self.on_op = on_op
        self.live_bytes = self.peak_bytes = 0
        self.allocated: dict[int, weakref.ref[Any]] = {}

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        name = op_name(op)
        reads = flat_tensors([args, list(kwargs.values())])
        before = tuple(map(fingerprint, reads))
        returned = op(*args, **kwargs)
        results = flat_tensors(returned)
        writes = flat_tensors(written_arguments(op, args, kwargs))
        if name.startswith(("empty", "new_empty")):
            returned.zero_()  # or the bits would differ from run to run
        if not is_view(op) and not writes:
            for tensor in results:
                self._count(tensor)
        if results or writes:
            key = Key(name.rstrip("_"), before, tuple(map(fingerprint, results or writes)))
            self.on_op(Executed(op, key, reads, results, writes))
        return returned

    def _count(self, tensor: torch.Tensor) -> None:
        if tensor.layout != torch.strided:
            return
        storage = tensor.untyped_storage()
        identity, size = id(storage), storage.nbytes()

        def freed(_: Any) -> None:
            self.live_bytes -= size
            del self.allocated[identity]

        if identity not in self.allocated:
            self.allocated[identity] = weakref.ref(storage, freed)
            self.live_bytes += size
            self.peak_bytes = max(self.peak_bytes, self.live_bytes)
