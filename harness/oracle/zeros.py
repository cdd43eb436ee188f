"""The sign of zero, where eager defines it."""

from collections.abc import Callable
from typing import Any

import torch

from harness.oracle.bound import Bound, growing_counts
from harness.oracle.numbers import RUNS, Difference
from harness.repro.probes import assert_same_zeros


def other_sign_of_zero(name: str, expected: Any, got: Any, find_bound: Callable[[], Bound | None]) -> Difference | None:
    """With a bound, only a zero counts that has the same sign in every noisy run."""
    if got is expected or not (torch.is_tensor(got) and torch.is_tensor(expected) and got.shape == expected.shape):
        return None
    if not (got.is_floating_point() and got.layout == torch.strided and got.element_size() > 1):
        return None
    flipped = got.signbit() != expected.signbit()
    if not flipped.any():
        return None
    flipped = (flipped & (got == 0) & (expected == 0)).cpu()
    bound = find_bound() if flipped.any() else None
    for runs in growing_counts(RUNS):
        if bound and flipped.any():
            spread = bound.spread(name, runs)
            if spread.shape_varies or spread.exact.shape != flipped.shape:
                return None
            flipped &= spread.same_bits & (spread.exact.signbit() == expected.signbit().cpu())
    places = flipped.nonzero()
    if not len(places):
        return None
    index = tuple(places[0].tolist())
    problem = f"has a zero of the other sign in {len(places)} of {got.numel()} elements, first at {list(index)}"
    values = repr(float(expected[index])), repr(float(got[index]))
    return Difference("sign of zero", problem, *values, index, has_a_bound=bound is not None, close=assert_same_zeros)
