"""Whether two results are the same: bit for bit, or within the bound."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from harness.oracle.bound import SAMPLES, Bound, as_float64, distance
from harness.repro.probes import assert_no_bias, bias_of

LEAST_FOR_BIAS = 64  # elements


@dataclass(frozen=True)
class Difference:
    kind: str
    problem: str  # finishes a sentence that begins with the result's name
    expected: str
    got: str
    index: tuple[int, ...] | None = None  # the worst element
    allowed: float = 0.0  # its error
    close: Callable[..., None] | None = None  # how a repro compares, if not element by element


def difference(name: str, expected: Any, got: Any, bound: Bound | None) -> Difference | None:
    """Bit for bit without a bound, and within it otherwise."""
    if _form(expected) != _form(got):
        kind = "none" if expected is None or got is None else "form"
        return Difference(kind, "has another type or shape", _form(expected), _form(got))
    if not isinstance(expected, torch.Tensor | float):
        return Difference("number", "differs", repr(expected), repr(got))
    if bound is None or bound.eager.get(name) is None:
        return _elements_outside(as_float64(got), as_float64(expected), None)
    if within_rounding(bound.eager[name], got):
        return None
    actual, found = as_float64(got), None
    for samples in SAMPLES:
        exact, allowed = bound.allowed(name, samples)
        if exact.shape != actual.shape:
            return None  # the run without a pass has another shape, and is reported for it
        found = _elements_outside(actual, exact, allowed)
        if found is None:
            return _bias(name, got, actual, bound)
    return found


def anything_would_pass(name: str, got: Any, bound: Bound) -> bool:
    """For a result in which `difference` found none: whether that is because most elements have no bound."""
    if name not in bound.spread or within_rounding(bound.eager[name], got):
        return False
    return float(bound.spread[name].isinf().float().mean()) > 0.5


def _bias(name: str, got: Any, actual: torch.Tensor, bound: Bound) -> Difference | None:
    """Errors that each lie within the bound, but all on one side. Rounding's would mostly cancel."""
    if actual.numel() < LEAST_FOR_BIAS or not got.is_floating_point():
        return None
    for samples in SAMPLES:
        exact, allowed = bound.allowed_bias(name, samples, in_low_precision=got.element_size() < 4)
        bias = bias_of(actual, exact)
        if not abs(bias) > allowed:
            return None
    side = "away from" if bias > 0 else "towards"
    expected = f"a mean error within {allowed:.2g} of the float64 result"
    return Difference("bias", f"is biased {side} zero", expected, f"{bias:.2g}", (), allowed, assert_no_bias)


def _elements_outside(actual: torch.Tensor, exact: torch.Tensor, allowed: torch.Tensor | None) -> Difference | None:
    errors = distance(actual, exact)
    outside = errors > (0 if allowed is None else allowed)
    if not outside.any():
        return None
    errors = torch.where(outside, errors, -1.0)
    worst = tuple(int(each) for each in torch.unravel_index(errors.argmax(), errors.shape))
    margin = 0.0 if allowed is None else float(allowed[worst])
    tolerance = ", bit for bit" if allowed is None else f" ± {margin:.2g}"
    return Difference(
        kind="number" if errors[worst].isfinite() else "not finite",
        problem=f"differs in {int(outside.sum())} of {outside.numel()} elements, most at {list(worst)}",
        expected=f"{float(exact[worst])!r}{tolerance}",
        got=repr(float(actual[worst])),
        index=worst,
        allowed=margin,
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
