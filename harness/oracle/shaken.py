"""A cheaper test for a large case, which spares most results the float64 runs.

The case runs in eager, in its own precision, with each op's result moved by a rounding. How far that moves an
element is how far rounding may. A result that this does not clear goes on to the float64 bound, so nothing is ever
reported on the word of this test.
"""

from collections.abc import Callable
from typing import Any

import torch

from harness.oracle.bound import SLACK
from harness.oracle.rounding import Noise, OpCall, kernel_epsilon
from harness.oracle.shadow import Rerun
from harness.repro.trees import flat_tensors
from harness.run.calls import Leaves, Watcher
from harness.run.compat.collectives import finished
from harness.run.compat.ops import is_random, is_view, op_name, written_arguments
from harness.run.compat.tensors import holds_values

_LEAST_RUNS, _MOST_RUNS = 2, 12
_MOST_OPS = 1_000_000
_AT_ONCE = 1 << 18  # elements, so that temporaries stay small
# One run leaves at most this share of the elements outside their bounds, by moving them little by chance.
_BY_CHANCE = 0.5


class Shaken(Rerun):
    def __init__(self, seed: int) -> None:
        super().__init__(_MOST_OPS)
        self.seed = seed
        self.met_low_precision = False
        self._noise = Noise(seed)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shaken, (self.seed,)  # another rank makes the same run

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        self.count_an_op()
        returned = finished(op, op(*args, **kwargs))
        if is_view(op) or is_random(op) or written_arguments(op, args, kwargs):
            return returned
        call = OpCall(op_name(op), args, kwargs, flat_tensors([args, list(kwargs.values())]), flat_tensors(returned))
        for tensor in call.results if call.rounds else ():
            if tensor.is_floating_point() and holds_values(tensor):
                self._shake(tensor, op, call)
        return returned

    def _shake(self, tensor: torch.Tensor, op: Any, call: OpCall) -> None:
        if tensor.element_size() < 4:
            self.met_low_precision = True
            step, least_size = torch.finfo(tensor.dtype).eps * 0.75, torch.zeros(())  # less would round back
        else:
            step, least_size = call.steps * kernel_epsilon(tensor.dtype), _size_of_the_terms(tensor, op, call)
        if not _fills_its_memory(tensor):
            return
        # One stretch of noise serves for all of it. Noise for each element would cost more than the op.
        factors, noise = self._stretch(tensor, step) + 1, self._stretch(tensor, step)
        for piece in tensor.as_strided((tensor.numel(),), (1,)).split(len(noise)):
            piece.mul_(factors[: len(piece)])
            if not least_size.dim() and least_size:
                piece.add_(noise[: len(piece)], alpha=float(least_size))
        if least_size.dim():
            everywhere = noise.repeat(tensor.numel() // len(noise) + 1)[: tensor.numel()]
            tensor.addcmul_(least_size, everywhere.view(tensor.shape))

    def _stretch(self, like: torch.Tensor, step: float) -> torch.Tensor:
        return self._noise.stretch().to(like.device, _finer(like.dtype)) * (1.5 * step)


def _size_of_the_terms(result: torch.Tensor, op: Any, call: OpCall) -> torch.Tensor:
    """The error of a sum that cancels is that of its partial sums."""
    if call.name not in ("sum", "mean") or not call.operands[0].numel():
        return torch.as_tensor(call.least_size(result))
    terms = call.operands[0]
    return op(terms.abs(), *call.args[1:], **call.kwargs).nan_to_num_(0, 0, 0) * (result.numel() / terms.numel()) ** 0.5


def _fills_its_memory(tensor: torch.Tensor) -> bool:
    by_stride = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    return tensor.permute(by_stride).is_contiguous()


def cleared(run: Callable[[Watcher], Leaves], eager: Leaves, candidates: list[tuple[str, Any]]) -> dict[int, int]:
    """The results that lie as near to eager's as rounding explains: by each one's id, its elements with no bound."""
    waiting = [(name, got) for name, got in candidates if _can_be_cleared(got, eager[name])]
    furthest = {name: torch.zeros_like(eager[name], dtype=_finer(got.dtype)) for name, got in waiting}
    done: dict[int, int] = {}
    for runs in range(1, _MOST_RUNS + 1):
        if not waiting or not _shake_once(run, shaken := Shaken(runs), eager, furthest):
            break
        for name, got in waiting:
            # In low precision, an element that chance could excuse might be far off.
            chance = 0 if runs < _LEAST_RUNS or shaken.met_low_precision else _BY_CHANCE
            if (blind := _elements_with_no_bound(got, eager[name], furthest[name], runs, chance)) is not None:
                done[id(got)] = blind
        waiting = [(name, got) for name, got in waiting if id(got) not in done]
        furthest = {name: furthest[name] for name, _ in waiting}
    return done


def _can_be_cleared(got: Any, eager: Any) -> bool:
    if not all(torch.is_tensor(each) and each.is_floating_point() and holds_values(each) for each in (got, eager)):
        return False
    return (got.shape, got.dtype) == (eager.shape, eager.dtype)


def _finer(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype == torch.float64 else torch.float32


def _shake_once(run: Callable[[Watcher], Leaves], shaken: Shaken, eager: Leaves, furthest: Leaves) -> bool:
    try:
        values = run(shaken)
    except RuntimeError:
        return False  # the float64 bound knows what to make of that
    for name, most in furthest.items():
        if not _can_be_cleared(values.get(name), eager[name]):
            return False
        moved = values.pop(name).to(most.dtype).sub_(eager[name]).abs_().nan_to_num_(0, 0, 0)
        torch.maximum(most, moved, out=most)
    return True


def _elements_with_no_bound(
    got: torch.Tensor, eager: torch.Tensor, furthest: torch.Tensor, runs: int, chance: float
) -> int | None:
    """None if the result is not cleared."""
    last_bits = 2 * torch.finfo(got.dtype).eps
    stragglers, ratios, blind, bias = [], [], 0, 0.0
    for ours, theirs, spread in zip(*(each.flatten().split(_AT_ONCE) for each in (got, eager, furthest))):
        error = (ours.to(spread.dtype) - theirs).masked_fill_(ours == theirs, 0)
        bias += float((error * theirs.sign()).sum())
        error, size = error.abs_(), theirs.abs()
        unlike, allowed = ~(error <= last_bits * size), SLACK * spread
        blind += int((unlike & (allowed >= size)).sum())
        outside = unlike & ~(error <= allowed)
        stragglers.append(error[outside])
        ratios.append(stragglers[-1] / (allowed[outside] + last_bits * size[outside]))
    if not abs(bias) <= float(furthest.sum()) * (0.05 if got.element_size() < 4 else 0.25):
        return None
    worst_first = torch.cat(ratios).sort(descending=True).values
    if not len(worst_first):
        return blind
    # Among millions of elements, a few runs move some by next to nothing. That says how many, and by how little.
    ranks = torch.arange(1, len(worst_first) + 1, device=got.device)
    is_chance = (worst_first <= chance * (got.numel() / ranks) ** (1 / runs)).all()
    is_small = torch.cat(stragglers).max() <= SLACK * furthest.flatten()[:: got.numel() // 4096 | 1].median()
    return blind if is_chance and is_small else None
