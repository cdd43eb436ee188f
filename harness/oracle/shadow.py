"""A run in eager in which every op is repeated on float64 shadows of its tensors.

Without noise that is the float64 run. With noise it shows how far rounding can move each result. The real tensors
follow their shadows, so masks, shapes and branches are those of this run, and an error travels wherever a value does.
"""

import contextlib
import weakref
from dataclasses import dataclass
from typing import Any

import torch

from harness.oracle.pointers import Pointer, pointer_of, sorted_with_ties_in_any_order
from harness.oracle.rounding import CASTS, Noise, OpCall, is_inexact
from harness.repro.trees import flat_tensors
from harness.run.calls import Watcher
from harness.run.compat.autograd import is_in_a_backward
from harness.run.compat.collectives import finished
from harness.run.compat.ops import (
    composite_kernel,
    is_random,
    is_sampler,
    is_view,
    may_run_only_once,
    op_name,
    written_arguments,
)
from harness.run.compat.tensors import holds_values
from harness.run.devices import device_of, random_state, rewound_to
from harness.run.tracer import BodyWatchingMode

_AS_IN_EAGER = 0.25  # the share of a noisy run's ops that keep the result of eager's kernel, with its own errors


class Rerun(BodyWatchingMode, Watcher):
    """Changes the ops of both the forward and the backward."""

    def __init__(self, most_ops: float) -> None:
        super().__init__()
        self.most_ops, self.ops = most_ops, 0

    def forward(self) -> contextlib.AbstractContextManager[Any]:
        return self

    def backward(self, outputs: list[torch.Tensor]) -> contextlib.AbstractContextManager[Any]:
        return self

    def in_a_graph(self) -> contextlib.AbstractContextManager[Any]:
        return self

    def count_an_op(self) -> None:
        self.ops += 1
        if self.ops > self.most_ops:
            raise RuntimeError("With noise, a loop of the case does not come to its end.")


@dataclass
class _Memory:
    dtype: torch.dtype
    wide: torch.Tensor
    is_a_cast: bool = False  # the program asked for these values to be rounded
    pointer: Pointer | None = None
    terms: torch.Tensor | None = None  # if it is a sum in a backward, the sum of its terms' sizes


class Shadow(Rerun):
    def __init__(self, seed: int | None, keeps_casts: bool = True, most_ops: float = torch.inf) -> None:
        super().__init__(most_ops)
        self.seed, self.keeps_casts = seed, keeps_casts
        self.noise = None if seed is None else Noise(seed)
        self.widened_a_cast = False
        self.pointers: dict[int, Pointer] = {}  # for the indices that were read, by the id of the copy
        self._memories: weakref.WeakKeyDictionary[Any, _Memory] = weakref.WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return Shadow, (self.seed, self.keeps_casts, self.most_ops)  # another rank makes the same run

    def read(self, tensor: torch.Tensor) -> torch.Tensor:
        if not is_inexact(tensor):
            copy, memory = super().read(tensor), self._memory_of(tensor)
            if memory and memory.pointer and tensor.is_contiguous() and tensor.numel() == memory.wide.numel():
                self.pointers[id(copy)] = memory.pointer
            return copy
        return self._shadow(tensor)  # nothing writes to it after the run

    def _memory_of(self, tensor: torch.Tensor) -> _Memory | None:
        return self._memories.get(tensor.untyped_storage()) if holds_values(tensor) else None

    def _shadow(self, tensor: torch.Tensor) -> torch.Tensor:
        """The same view of a float64 copy of the tensor's storage, so that views and writes need no more care."""
        if not holds_values(tensor):
            return tensor.detach().to(_wide(tensor.dtype), copy=True)
        if tensor.is_conj():
            return self._shadow(tensor.detach().conj()).conj()
        if tensor.is_neg():
            return self._shadow(tensor.detach()._neg_view())._neg_view()
        if tensor.is_complex():  # as pairs of floats, so that its real part is a view too
            return torch.view_as_complex(self._shadow(torch.view_as_real(tensor.detach())))
        storage, memory = tensor.untyped_storage(), self._memory_of(tensor)
        count = storage.nbytes() // tensor.element_size()
        if not memory or (memory.dtype, memory.wide.numel()) != (tensor.dtype, count):
            whole = tensor.detach().as_strided((count,), (1,), 0)
            memory = self._memories[storage] = _Memory(tensor.dtype, whole.to(_wide(tensor.dtype), copy=True))
        return memory.wide.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    def in_a_graph(self) -> contextlib.AbstractContextManager[Any]:
        self._memories.clear()  # what ran since the last graph has gone unseen
        return self

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        if torch.is_inference_mode_enabled() and (kernel := composite_kernel(op)):
            with self:  # or all its roundings would count as one, and a cast as a view
                return kernel(*args, **kwargs)
        if is_view(op):
            return op(*args, **kwargs)
        self.count_an_op()
        reads = flat_tensors([args, list(kwargs.values())])
        writes = flat_tensors(written_arguments(op, args, kwargs))
        shadows = {id(tensor): self._shadow(tensor) for tensor in reads}
        device = device_of(reads)
        rewinding = rewound_to(random_state(device), device) if is_random(op) else contextlib.nullcontext()
        terms, is_a_chain = self._terms_of_a_sum(op, reads)
        real = finished(op, op(*args, **kwargs))
        call = OpCall(op_name(op).removesuffix("_"), args, kwargs, reads, flat_tensors(real))

        wide = None
        if not self._stays_as_in_eager(op, call):
            with rewinding, torch.autocast(device.partition(":")[0], enabled=False):
                wide = self._in_float64(op, call, shadows, writes)
        if isinstance(real, float) and wide is not None:
            return wide  # lets the error follow a value through Python
        values = {} if wide is None else _paired(call.results, flat_tensors(wide), writes, shadows)
        for tensor in {id(each): each for each in (*call.results, *writes)}.values():
            self._settle(tensor, values.get(id(tensor)), call, terms if is_a_chain else None)
            if memory := self._memory_of(tensor):
                memory.terms = terms
                memory.is_a_cast = self.keeps_casts and _is_a_narrowing_cast(call)
                points = tensor.dtype == torch.int64 and reads and tensor.is_contiguous() and not writes
                memory.pointer = pointer_of(op, call.name, args, kwargs, shadows[id(reads[0])]) if points else None
        return real

    def _terms_of_a_sum(self, op: Any, operands: list[torch.Tensor]) -> tuple[torch.Tensor | None, bool]:
        """Their sizes added up, and whether there are more than two. Gradients may be added in any order."""
        is_a_sum = op_name(op) in ("add", "add_") and len(operands) == 2 and operands[0].shape == operands[1].shape
        if not (self.noise and is_a_sum and is_in_a_backward() and all(map(holds_values, operands))):
            return None, False
        sizes, is_a_chain = [], False
        for each in operands:
            memory = self._memory_of(each)
            if memory and memory.terms is not None and memory.terms.shape == each.shape:
                sizes.append(memory.terms)
                is_a_chain = True
            else:
                sizes.append(self._shadow(each).abs())
        return sizes[0] + sizes[1], is_a_chain

    def _stays_as_in_eager(self, op: Any, call: OpCall) -> bool:
        if is_sampler(op) or may_run_only_once(op):
            return True
        return bool(self.noise and (call.rounds or call.name in CASTS) and self.noise.chance(_AS_IN_EAGER))

    def _in_float64(self, op: Any, call: OpCall, shadows: dict[int, torch.Tensor], writes: list[torch.Tensor]) -> Any:
        """None if the op has no such kernel."""
        floats = [each for each in call.results if is_inexact(each)]

        def operand(tensor: torch.Tensor) -> torch.Tensor:
            shadow, memory = shadows[id(tensor)], self._memory_of(tensor)
            if any(tensor is each for each in writes):
                return shadow
            if memory and memory.is_a_cast and floats and floats[0].element_size() > tensor.element_size():
                self.widened_a_cast = True  # then the rounding was all that the cast was for
                return tensor.detach().to(shadow.dtype)
            return self.noise.on_operand(shadow, tensor, call) if self.noise and floats and call.rounds else shadow

        def widen(value: Any) -> Any:
            if isinstance(value, torch.Tensor):
                return operand(value)
            if type(value) in (list, tuple):
                return type(value)(map(widen, value))
            return _wide(value) if isinstance(value, torch.dtype) else value

        args, kwargs = widen(call.args), {key: widen(value) for key, value in call.kwargs.items()}
        try:
            if self.seed is not None and call.name == "sort" and not kwargs.get("stable") and not writes:
                return sorted_with_ties_in_any_order(op, args, kwargs, self.seed)
            return finished(op, op(*args, **kwargs))
        except (torch.OutOfMemoryError, MemoryError):
            raise
        except Exception:
            return None

    def _settle(
        self, tensor: torch.Tensor, value: torch.Tensor | None, call: OpCall, terms: torch.Tensor | None
    ) -> None:
        """Give a result and its shadow their values. Without one in float64, eager's own stands."""
        if not holds_values(tensor):
            return
        if value is None:
            value = tensor.detach().to(_wide(tensor.dtype))
        elif self.noise and call.rounds:
            value = self.noise.on_result(value.to(_wide(value.dtype)), tensor, call)  # integers give float32
        if self.noise and terms is not None:
            value = self.noise.on_regrouping(value, terms, tensor.dtype)
        # A backward is free to use any formula for the same derivative.
        if self.noise and (is_in_a_backward() or not call.defines_signs_of_zeros):
            value = self.noise.on_zeros(value)
        with contextlib.suppress(RuntimeError):  # a result whose elements overlap
            self._shadow(tensor).copy_(value)
            tensor.data.copy_(value)


def _paired(
    results: list[torch.Tensor], wide: list[torch.Tensor], writes: list[torch.Tensor], shadows: dict[int, torch.Tensor]
) -> dict[int, torch.Tensor]:
    """By the id of each tensor that the op has set."""
    if results and results[0].shape != wide[0].shape:
        return {}  # rounding has decided its size
    values = {id(each): shadows[id(each)] for each in writes if each.shape == shadows[id(each)].shape}
    # The further results of attention and of norms have other shapes in another dtype.
    return values | {id(each): value for each, value in zip(results, wide) if each.shape == value.shape}


def _is_a_narrowing_cast(call: OpCall) -> bool:
    if call.name != "_to_copy" or is_in_a_backward() or not call.operands:  # it may cast a Python number
        return False
    source, result = call.operands[0], call.results[0]
    return source.is_floating_point() and result.is_floating_point() and source.element_size() > result.element_size()


def _wide(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype
