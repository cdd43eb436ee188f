"""Watching ops run. An op is known by its name and the bits that go in and out, not by any metadata."""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_map_only

from harness.repro.trees import flat_tensors
from harness.run.compat.collectives import finished
from harness.run.compat.fx import boxed, is_boxed
from harness.run.compat.ops import (
    HigherOrderOperator,
    TorchDispatchMode,
    is_view,
    leaves_values_unset,
    op_name,
    runs_its_bodies,
    written_arguments,
)
from harness.run.compat.tensors import holds_values, is_faking

_HASHED = 4096  # elements of a larger tensor that stand for it
_KEPT_BYTES = 512  # from each end of those, to tell whether two values are nearly equal


class Key(NamedTuple):
    """Equal for the same op on the same values, in eager and in a graph, in place or not."""

    name: str
    inputs: tuple[int, ...]
    results: tuple[int, ...]


class Sample(NamedTuple):
    shape: torch.Size
    dtype: torch.dtype
    data: bytes


class Executed(NamedTuple):
    op: Any
    key: Key
    reads: list[torch.Tensor]
    results: list[torch.Tensor]
    writes: list[torch.Tensor]


class BodyWatchingMode(TorchDispatchMode):
    """A dispatch mode that also sees the ops in the bodies of control flow and subgraphs."""

    supports_higher_order_operators = True
    other_branches = False  # each `cond` takes the branch that its predicate does not ask for
    inside_flex: "BodyWatchingMode | None" = None  # watches `score_mod` and `mask_mod`

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if is_faking(types):
            return op(*args, **kwargs)
        if any(hasattr(each, "__tensor_flatten__") for each in types):
            return NotImplemented  # the subclass then calls ops on what it wraps, as a graph does
        if isinstance(op, HigherOrderOperator) and runs_its_bodies(op):
            if self.other_branches and op_name(op) == "cond":
                args = (not args[0], *args[1:])
            return op(*(self._watched(each) if callable(each) else each for each in args), **kwargs)
        if self.inside_flex and op_name(op) == "flex_attention":
            args = tree_map_only(callable, self.inside_flex._watched, args)
        return self.run(op, args, kwargs)

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        raise NotImplementedError

    def _watched(self, body: Callable[..., Any]) -> Callable[..., Any]:
        def watched(*args: Any, **kwargs: Any) -> Any:
            with self:
                return body(*args, **kwargs)

        return boxed(watched) if is_boxed(body) else watched


class Tracer(BodyWatchingMode):
    """Reports each op to `on_op`, and counts the bytes that ops allocate and that are still alive.

    `on_number` gets the tensors from which an op makes a Python number.
    """

    def __init__(
        self, on_op: Callable[[Executed], None], on_number: Callable[[list[torch.Tensor]], None] | None = None
    ) -> None:
        super().__init__()
        self.on_op, self.on_number = on_op, on_number
        self.live_bytes = self.peak_bytes = 0
        self.allocated: dict[int, weakref.ref[Any]] = {}
        self.first_bits: dict[int, int] = {}  # of each allocated storage, by its id
        self.samples: dict[int, Sample] = {}

    def fingerprint(self, tensor: torch.Tensor) -> int:
        shape, dtype = tensor.shape, tensor.dtype
        if not holds_values(tensor):
            return hash((shape, dtype))
        part = _a_spread_of_elements(tensor.detach()) if tensor.numel() > _HASHED else tensor
        if not (part.is_cpu and part.is_contiguous()):
            part = part.detach().cpu().contiguous()
        data = ctypes.string_at(part.data_ptr(), part.nbytes)
        bits = hash((shape, dtype, data))
        if bits not in self.samples:
            ends = data if len(data) <= 2 * _KEPT_BYTES else data[:_KEPT_BYTES] + data[-_KEPT_BYTES:]
            self.samples[bits] = Sample(shape, dtype, ends)
        return bits

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        name = op_name(op)
        reads = flat_tensors([args, list(kwargs.values())])
        before = tuple(map(self.fingerprint, reads))
        returned = finished(op, op(*args, **kwargs))
        results = flat_tensors(returned)
        writes = flat_tensors(written_arguments(op, args, kwargs))
        if leaves_values_unset(name):
            returned.zero_()  # or the bits would differ from run to run
        if results or writes:
            key = Key(name.rstrip("_"), before, tuple(map(self.fingerprint, results or writes)))
            if not is_view(op) and not writes:
                for tensor, bits in zip(results, key.results):
                    self._count(tensor, bits)
            self.on_op(Executed(op, key, reads, results, writes))
        elif returned is not None and self.on_number:
            self.on_number(reads)
        return returned

    def _count(self, tensor: torch.Tensor, bits: int) -> None:
        if tensor.layout != torch.strided:
            return
        storage = tensor.untyped_storage()
        identity, size = id(storage), storage.nbytes()

        def freed(_: Any) -> None:
            self.live_bytes -= size
            del self.allocated[identity]

        if identity not in self.allocated:
            self.allocated[identity] = weakref.ref(storage, freed)
            self.first_bits[identity] = bits
            self.live_bytes += size
            self.peak_bytes = max(self.peak_bytes, self.live_bytes)


def _a_spread_of_elements(tensor: torch.Tensor) -> torch.Tensor:
    step = tensor.numel() // _HASHED | 1
    if tensor.is_contiguous() or tensor.element_size() == 1:  # torch cannot index every type of one byte
        return tensor.reshape(-1)[::step]
    places = torch.arange(0, tensor.numel(), step, device=tensor.device)
    return tensor[torch.unravel_index(places, tensor.shape)]  # flattening would copy all of it
