"""Whether two results are the same: bit for bit, or within the bound."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from harness.oracle.bound import SLACK, Bound, Spread, as_numbers, distance, growing_counts
from harness.repro.probes import assert_no_bias, bias_of

LEAST_FOR_BIAS = 64  # elements
RUNS = 16  # with noise, after which a difference is believed
# One in few elements may come from a near tie, which only some runs break that way.
RUNS_FOR_FEW = 48
_BIT_FOR_BIT = "bit for bit"


@dataclass(frozen=True)
class Difference:
    kind: str
    problem: str  # finishes a sentence that begins with the result's name
    expected: str
    got: str
    index: tuple[int, ...] | None = None  # the worst element
    allowed: float = 0.0  # its error
    has_a_bound: bool = False  # so other elements may differ too, and be right
    close: Callable[..., None] | None = None  # how a repro compares, if not element by element


@dataclass(frozen=True)
class _Errors:
    """Each has an entry for each element."""

    errors: torch.Tensor
    allowed: torch.Tensor
    sizes: torch.Tensor  # of the values in which those errors are

    def outside(self) -> torch.Tensor:
        return self.errors > self.allowed


def difference(name: str, expected: Any, got: Any, bound: Bound | None) -> Difference | None:
    """Bit for bit without a bound, and within it otherwise."""
    actual = as_numbers(got)
    eager = as_numbers(bound.eager.get(name)) if bound else None
    if _form(expected) != _form(got):
        if bound and _differs_only_in_size(expected, got) and _rounding_decides_the_shape(name, bound):
            return None
        kind = "none" if expected is None or got is None else "form"
        return Difference(kind, "has another type or shape", _form(expected), _form(got))
    if actual is None or (wanted := as_numbers(expected)) is None:
        return Difference("number", "differs", repr(expected), repr(got))
    if bound is None or eager is None:
        errors = distance(actual, wanted)
        return _worst(actual, wanted, _Errors(errors, torch.zeros_like(errors), errors), _BIT_FOR_BIT)
    if eager.shape != actual.shape:
        return None  # the run without a pass has another shape, and is reported for it
    if within_rounding(bound.eager[name], got):
        return None
    unlike = _unlike_eager(bound.eager[name], got)
    for runs in growing_counts(RUNS_FOR_FEW):
        spread = bound.spread(name, runs)
        measured = _measure(actual, spread, unlike)
        outside = int(measured.outside().sum())
        if not outside:
            return _bias(name, got, actual, bound)
        if runs >= RUNS and outside > actual.numel() // 16:
            break
    return _worst(actual, spread.exact, measured, "or an index of as good a value" if spread.pointer else "")


def unjudged_elements(name: str, got: Any, bound: Bound) -> int:
    """For a result in which `difference` found none: how many pass only by a bound that is as large as they are."""
    actual, eager = as_numbers(got), as_numbers(bound.eager.get(name))
    if actual is None or eager is None or within_rounding(bound.eager[name], got):
        return 0
    if actual.shape != eager.shape:
        return count_of(got)
    unlike = _unlike_eager(bound.eager[name], got)
    measured = _measure(actual, bound.spread(name), unlike)
    blind = unlike & ~(measured.allowed < measured.sizes)
    return int((blind.any(-1) if torch.is_tensor(got) and got.is_complex() else blind).sum())


def count_of(value: Any) -> int:
    return value.numel() if isinstance(value, torch.Tensor) else 1


def _differs_only_in_size(expected: Any, got: Any) -> bool:
    if not (torch.is_tensor(expected) and torch.is_tensor(got)):
        return False
    return (expected.dtype, expected.device, expected.dim()) == (got.dtype, got.device, got.dim())


def _rounding_decides_the_shape(name: str, bound: Bound) -> bool:
    if not torch.is_tensor(bound.eager.get(name)):
        return False
    return any(bound.spread(name, runs).shape_varies for runs in growing_counts(RUNS)) and not bound.failure


def _unlike_eager(eager: Any, got: Any) -> torch.Tensor:
    """The elements that differ by more than their last bits."""
    ours, theirs = as_numbers(eager), as_numbers(got)
    assert ours is not None and theirs is not None
    steps = 2 * torch.finfo(got.dtype).eps if torch.is_tensor(got) and got.is_floating_point() else 0
    return distance(theirs, ours) > steps * ours.double().abs().nan_to_num(0, 0, 0)


def _measure(actual: torch.Tensor, spread: Spread, unlike_eager: torch.Tensor) -> _Errors:
    if spread.pointer and not spread.shape_varies:
        measured = _by_the_values_pointed_at(actual, spread)
    else:
        measured = _Errors(distance(actual, spread.exact), spread.allowed(), spread.exact.double().abs())
    measured.errors.masked_fill_(~unlike_eager, 0)
    return measured


def _by_the_values_pointed_at(indices: torch.Tensor, spread: Spread) -> _Errors:
    pointer, values = spread.pointer, spread.pointed_at
    assert pointer and values
    in_range = pointer.is_in_range(indices)
    chosen, right = indices.where(in_range, 0), spread.exact
    best = pointer.follow(right, values.exact)
    errors = distance(pointer.follow(chosen, values.exact), best)
    allowed = SLACK * (pointer.follow(chosen, values.furthest) + pointer.follow(right, values.furthest))
    # No run has broken this tie, so the op's own rule decides it.
    against_the_rule = (errors == 0) & (chosen != right) & (spread.furthest == 0) & pointer.fixes_ties
    wrong = ~in_range | against_the_rule
    return _Errors(errors.masked_fill(wrong, 1), allowed.masked_fill(wrong, 0), best.abs().clamp(min=1e-300))


def _bias(name: str, got: Any, actual: torch.Tensor, bound: Bound) -> Difference | None:
    """Errors that each lie within the bound, but all on one side. Rounding's would mostly cancel."""
    if actual.numel() < LEAST_FOR_BIAS or not got.is_floating_point():
        return None
    for runs in growing_counts(RUNS):
        spread = bound.spread(name, runs)
        eager, noisy = spread.in_eager, spread.with_noise
        allowed = 1.25 * eager.bias + 0.5 * eager.size + SLACK * noisy.bias
        # A constant that is rounded otherwise, or a polynomial, moves all elements alike by a rounding or two.
        # Kernels do that arithmetic in float32, so it does not show in a coarser result.
        allowed += (0.02 if got.element_size() < 4 else 0.75) * noisy.size
        bias = bias_of(actual, spread.exact)
        if spread.shape_varies or not abs(bias) > allowed:
            return None
    side = "away from" if bias > 0 else "towards"
    expected = f"a mean error within {allowed:.2g} of the float64 result"
    return Difference("bias", f"is biased {side} zero", expected, f"{bias:.2g}", (), allowed, True, assert_no_bias)


def _worst(actual: torch.Tensor, exact: torch.Tensor, measured: _Errors, tolerance: str) -> Difference | None:
    outside = measured.outside()
    if not outside.any():
        return None
    errors = torch.where(outside, measured.errors, -1.0)
    worst = tuple(int(each) for each in torch.unravel_index(errors.argmax(), errors.shape))
    margin = 0.0 if tolerance else float(measured.allowed[worst])
    return Difference(
        kind="number" if errors[worst].isfinite() else "not finite",
        problem=f"differs in {int(outside.sum())} of {outside.numel()} elements, most at {list(worst)}",
        expected=repr(exact[worst].item()) + (f", {tolerance}" if tolerance else f" ± {margin:.2g}"),
        got=repr(actual[worst].item()),
        index=worst,
        allowed=margin,
        has_a_bound=tolerance != _BIT_FOR_BIT,
    )


def within_rounding(eager: Any, got: Any) -> bool:
    """A cheap first test that spares most results the float64 runs."""
    if not isinstance(got, torch.Tensor) or not got.is_floating_point() or _form(eager) != _form(got):
        return False
    if not torch.allclose(got.to_dense(), eager.to_dense(), 2 * torch.finfo(got.dtype).eps, 0, equal_nan=True):
        return False
    if got.element_size() >= 4 or got.numel() < LEAST_FOR_BIAS:
        return True
    # In low precision, one step to the same side in many elements is a fault: it is what truncating does.
    return abs(float((got.abs() - eager.abs()).sign().float().nan_to_num().mean())) < 0.2


def _form(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{value.dtype} {list(value.shape)} on {value.device}"
    if isinstance(value, str):
        return value
    return "None" if value is None else type(value).__name__
