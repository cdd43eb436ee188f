"""How far rounding may move each element of each result: as far as noisy runs move that very element, with slack."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from harness.core.errors import UsageError, describe
from harness.oracle.pointers import Pointer
from harness.oracle.shadow import Shadow
from harness.repro.probes import bias_of
from harness.run.calls import Leaves, Watcher

SLACK = 3  # times the furthest that any run has moved an element
_TRIES_FOR_A_RUN = 8


@dataclass
class MeanErrors:
    """Over a whole result, against float64. The bias is the mean error away from zero."""

    size: float = 0.0
    bias: float = 0.0

    def include(self, values: torch.Tensor, exact: torch.Tensor, errors: torch.Tensor) -> None:
        finite = errors[errors.isfinite()]
        self.size = max(self.size, float(finite.mean()) if finite.numel() else 0.0)
        self.bias = max(self.bias, abs(bias_of(values, exact)))


@dataclass
class Spread:
    """What the runs so far have made of one result."""

    exact: torch.Tensor  # in float64, or int64
    furthest: torch.Tensor  # from that; infinite where rounding decides whether an element is finite
    same_bits: torch.Tensor  # in every run, which only matters for the sign of a zero
    pointer: Pointer | None = None  # if the result holds indices
    pointed_at: "Spread | None" = None
    in_eager: MeanErrors = field(default_factory=MeanErrors)
    with_noise: MeanErrors = field(default_factory=MeanErrors)
    shape_varies: bool = False

    @staticmethod
    def around(exact: torch.Tensor, pointer: Pointer | None = None) -> "Spread":
        furthest = torch.zeros_like(exact, dtype=torch.float64)
        same_bits = torch.ones_like(exact, dtype=torch.bool)
        return Spread(exact, furthest, same_bits, pointer, Spread.around(pointer.values) if pointer else None)

    def include(self, values: torch.Tensor | None, means: MeanErrors, pointer: Pointer | None = None) -> None:
        if values is None or values.shape != self.exact.shape:
            self.shape_varies = True
            return
        errors = distance(values, self.exact)
        torch.maximum(self.furthest, errors, out=self.furthest)
        self.same_bits &= values.view(torch.int64) == self.exact.view(torch.int64)
        if values.is_floating_point():
            means.include(values, self.exact, errors)
        if self.pointed_at and pointer:
            self.pointed_at.include(pointer.values, self.pointed_at.with_noise)

    def allowed(self) -> torch.Tensor:
        if self.shape_varies:  # then no element has a place of its own
            return torch.full_like(self.furthest, torch.inf)
        if self.exact.is_floating_point():
            return SLACK * self.furthest
        return SLACK * (self.furthest - 1).clamp(min=0) + self.furthest.clamp(max=1)  # a step of one needs no slack


class Bound:
    """The spread of each of a call's results. Runs are made only when they are asked for."""

    def __init__(self, run: Callable[[Watcher], Leaves], eager: Leaves, keeps_casts: bool = True) -> None:
        self.run, self.eager, self.keeps_casts = run, eager, keeps_casts
        self.runs = 0  # with noise, that got to their end
        self.failure = ""  # why the float64 runs could not be made
        self._tries = 0
        self.widens_a_cast = False
        self._spreads: dict[str, Spread] = {}
        self._most_ops = 0

    def spread(self, name: str, runs: int = 0) -> Spread:
        """After at least that many noisy runs."""
        if not self._spreads:
            self._run_exactly()
        while self.runs < runs and not self.failure:
            self._run_with_noise()
        return self._spreads[name]

    def _run_exactly(self) -> None:
        shadow = Shadow(None, self.keeps_casts)
        values = self._attempt(shadow)
        if isinstance(values, Exception):
            self.failure, values = describe(values), {}
        self.widens_a_cast = shadow.widened_a_cast
        self._most_ops = 4 * shadow.ops + 100
        for name, result in self.eager.items():
            if (eager := as_numbers(result)) is None:
                continue
            value = values.pop(name, None)
            exact = as_numbers(value)
            if exact is None or exact.shape != eager.shape:
                self._spreads[name] = Spread.around(eager)
                self._spreads[name].shape_varies = True
            else:
                spread = self._spreads[name] = Spread.around(exact, shadow.pointers.get(id(value)))
                spread.include(eager, spread.in_eager)

    def _run_with_noise(self) -> None:
        self._tries += 1
        shadow = Shadow(self._tries, self.keeps_casts, self._most_ops)
        values = self._attempt(shadow)
        if isinstance(values, Exception):  # such as a checkpoint whose second run takes another shape
            if self._tries >= _TRIES_FOR_A_RUN * (self.runs + 1):
                self._give_up(describe(values))
            return
        self.runs += 1
        for name, spread in self._spreads.items():
            value = values.pop(name, None)
            spread.include(as_numbers(value), spread.with_noise, shadow.pointers.get(id(value)))

    def _give_up(self, why: str) -> None:
        """Too few runs would give too narrow a bound, so there is none."""
        self.failure = why
        for spread in self._spreads.values():
            spread.shape_varies = True

    def _attempt(self, shadow: Shadow) -> Leaves | Exception:
        try:
            return self.run(shadow)
        except (torch.OutOfMemoryError, MemoryError) as error:
            raise UsageError(f"The harness's float64 run does not fit in memory ({describe(error)}).") from None
        except Exception as error:
            return error


def growing_counts(most: int) -> list[int]:
    """The numbers of runs after which to look whether a difference is explained."""
    counts = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
    return list(itertools.takewhile(lambda count: count <= most, counts))


def as_numbers(value: Any) -> torch.Tensor | None:
    """A float64 or int64 tensor on the CPU that loses nothing of the value, if it is a number."""
    if isinstance(value, float):
        return torch.tensor(value, dtype=torch.float64, device="cpu")
    if isinstance(value, int) and abs(value) < 2**63:
        return torch.tensor(value, dtype=torch.int64, device="cpu")
    if not isinstance(value, torch.Tensor):
        return None
    tensor = value.detach().dequantize() if value.is_quantized else value.detach().to_dense().cpu()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    return tensor.resolve_neg().double() if tensor.is_floating_point() else tensor.long()


def as_float64(value: torch.Tensor | float) -> torch.Tensor:
    numbers = as_numbers(value)
    assert numbers is not None
    return numbers.double()


def distance(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Zero between equal NaNs or infinities, and infinite between one of those and anything else."""
    if not (first.is_floating_point() or second.is_floating_point()):
        # Float64 cannot tell large integers apart, and their difference may wrap round.
        return torch.maximum((first - second).double().abs(), (first.double() - second.double()).abs() - 2**12)
    same = (first == second) | (first.isnan() & second.isnan())
    return torch.where(same, 0.0, (first - second).abs().nan_to_num(torch.inf, torch.inf))
