"""The sign of zero, where eager defines it."""

from typing import Any

import torch

from harness.oracle.numbers import Difference
from harness.repro.probes import assert_same_zeros
from harness.run.eager import EagerOp
from harness.run.observation import LoggedCall

# IEEE 754 or C fixes the sign of a zero that these give. It does not for a maximum, or for a sum in any order.
_DEFINING = {
    *("neg", "abs", "copysign", "mul", "div", "add", "sub", "rsub", "reciprocal", "sqrt"),
    *("floor", "ceil", "trunc", "round", "sin", "tan", "asin", "atan", "sinh"),
    *("clone", "copy", "_to_copy", "cat", "stack", "flip", "roll", "where", "masked_fill", "index_select", "gather"),
    *("zeros", "zeros_like", "full", "full_like", "scalar_tensor", "eq", "ne", "lt", "le", "gt", "ge"),
}


def other_sign_of_zero(expected: Any, got: Any) -> Difference | None:
    if got is expected or not torch.is_tensor(got):
        return None
    if not (got.is_floating_point() and got.layout == torch.strided and got.element_size() > 1):
        return None
    flipped = got.signbit() != expected.signbit()
    if not flipped.any():
        return None
    places = (flipped & (got == 0) & (expected == 0)).nonzero()
    if not len(places):
        return None
    index = tuple(places[0].tolist())
    problem = f"has a zero of the other sign in {len(places)} of {got.numel()} elements, first at {list(index)}"
    values = repr(float(expected[index])), repr(float(got[index]))
    return Difference("sign of zero", problem, *values, index, close=assert_same_zeros)


def with_defined_signs(logged: LoggedCall) -> set[str]:
    """The results that only such ops lead to."""
    defined: set[EagerOp] = set()
    for op in logged.eager.ops:
        # A backward is free to use any formula for the same derivative.
        if op.key.name in _DEFINING and not op.backward and defined.issuperset(op.sources):
            defined.add(op)
    return {name for name, op in logged.makers.items() if op in defined}
