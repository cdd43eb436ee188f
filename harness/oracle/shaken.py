"""A cheaper test for a large case, which spares most results the float64 runs.

The case runs in eager, in its own precision, with each op's result moved by a rounding. How far that moves the
results is how far rounding may. A result that this does not settle goes on to the float64 bound, so nothing is ever
reported on the word of this test.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from harness.oracle.bound import SLACK, absolute_scale, roundings, rounds
from harness.repro.trees import flat_tensors
from harness.run.calls import Leaves, Watcher
from harness.run.compat.collectives import finished
from harness.run.compat.ops import is_random, is_view, op_name, written_arguments
from harness.run.compat.tensors import holds_values
from harness.run.tracer import BodyWatchingMode

RUNS = 3
_AT_ONCE = 1 << 18  # elements, so that temporaries stay small


class Shaken(BodyWatchingMode, Watcher):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed
        self._noise = torch.Generator().manual_seed(seed)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shaken, (self.seed,)  # another rank makes the same run

    def forward(self) -> contextlib.AbstractContextManager[Any]:
        return self

    def backward(self, outputs: list[torch.Tensor]) -> contextlib.AbstractContextManager[Any]:
        return self

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        returned, name = finished(op, op(*args, **kwargs)), op_name(op)
        if is_view(op) or is_random(op) or written_arguments(op, args, kwargs) or not rounds(name, args, kwargs):
            return returned
        reads = flat_tensors([args, list(kwargs.values())])
        for tensor in flat_tensors(returned):
            if tensor.is_floating_point() and holds_values(tensor):
                step = torch.finfo(tensor.dtype).eps * roundings(name, args, tensor)
                with contextlib.suppress(RuntimeError):  # a result whose elements overlap
                    self._shake(tensor, step, absolute_scale(name, reads))
        return returned

    def _shake(self, tensor: torch.Tensor, step: float, floor: float) -> None:
        # A sign for each element would cost more than the op, so it is that of its row times that of its column.
        rows, columns = self._signs((*tensor.shape[:-1], 1), tensor), self._signs(tensor.shape[-1:], tensor)
        size = tensor.abs().nan_to_num_(0, 0, 0).add_(floor)
        tensor.addcmul_(size.mul_(rows if tensor.dim() else 1), columns, value=step)

    def _signs(self, shape: tuple[int, ...], like: torch.Tensor) -> torch.Tensor:
        return (2 * torch.randint(2, shape, generator=self._noise, device="cpu") - 1).to(like)


def settled(
    run: Callable[[Watcher], Leaves], eager: Leaves, candidates: list[tuple[str, Any]], shares: dict[str, float]
) -> list[bool]:
    """For each named result, whether it lies as near to eager's as rounding explains.

    `shares` has how far rounding moved each result on an earlier call, for its size. That is tried first.
    """
    done = [name in shares and _is_near(got, eager[name], shares[name]) for name, got in candidates]
    for seed in range(RUNS):
        if all(done):
            break
        shaken = run(Shaken(seed))
        for at, (name, got) in enumerate(candidates):
            if not done[at] and _is_near(got, eager[name], shaken.get(name)):
                done[at] = True
                shares.setdefault(name, _share_moved(shaken[name], eager[name]))
        del shaken
    return done


def _share_moved(shaken: torch.Tensor, eager: torch.Tensor) -> float:
    pieces = list(zip(shaken.flatten().split(_AT_ONCE), eager.flatten().split(_AT_ONCE)))
    size = sum(float(piece.abs().sum(dtype=torch.float64)) for _, piece in pieces)
    return sum(float(_moved(*pair).abs_().sum()) for pair in pieces) / size if size else 0.0


def _moved(piece: torch.Tensor, eager: torch.Tensor) -> torch.Tensor:
    wide = torch.promote_types(piece.dtype, torch.float32)
    return piece.to(wide) - eager.to(wide)


def _is_near(got: Any, eager: Any, shaken: Any) -> bool:
    """`shaken` is that run's result, or a share of eager's. What is not finite is left to the float64 bound."""
    share = shaken if isinstance(shaken, float) else None
    tensors = (got, eager, eager if share is not None else shaken)
    if not all(torch.is_tensor(each) and each.is_floating_point() and holds_values(each) for each in tensors):
        return False
    if len({(each.shape, each.dtype) for each in tensors}) > 1:
        return False
    eps, width = torch.finfo(got.dtype).eps, got.shape[-1] if got.dim() else 1
    pieces = list(zip(*(each.reshape(-1, width).split(max(1, _AT_ONCE // width)) for each in tensors)))

    def spread_in(shaken: torch.Tensor, eager: torch.Tensor) -> torch.Tensor:
        return _moved(shaken, eager).abs_() if share is None else eager.abs().float() * share

    columns = torch.stack([spread_in(shaken, eager).sum(0) for _, eager, shaken in pieces]).sum(0)
    columns /= got.numel() // width
    bias = 0.0
    for piece, eager_piece, shaken_piece in pieces:
        error, spread = _moved(piece, eager_piece), spread_in(shaken_piece, eager_piece)
        # One run's change can be small by chance in an element, but not in its whole row or column.
        near_by = torch.maximum(spread.mean(1, keepdim=True), columns)
        allowed = SLACK * (spread + near_by) + 2 * eps * eager_piece.abs()
        if not (error.abs() <= allowed).all():
            return False
        bias += float((error * eager_piece.sign()).sum()) / got.numel()
    return abs(bias) <= float(columns.mean()) * (0.1 if got.element_size() < 4 else 1) < torch.inf
