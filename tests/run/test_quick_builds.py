"""The short cuts of the quick path, each against what it stands in for."""

from unittest import mock

import sympy
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._sympy.functions import FloorDiv

from harness.run.compat.inductor import without_idle_work
from harness.run.compiled import kernels
from harness.run.tracer import Tracer

X, Y, SIZE = sympy.symbols("x0 x1 s0", integer=True, nonnegative=True)
TERMS = (1, X, Y, X * SIZE, SIZE * (X + 1), FloorDiv(X, 3), X / 2)


@given(st.lists(st.tuples(st.integers(-8, 8), st.sampled_from(TERMS)), min_size=1, max_size=4))
def test_an_index_is_simplified_as_sympy_would(terms):
    index = sympy.Add(*(factor * term for factor, term in terms))
    with without_idle_work():
        ours = sympy.simplify(index)
    assert ours == sympy.simplify(index)


def test_a_second_compile_builds_only_the_kernels_that_are_new():
    def run(fn):
        torch._dynamo.reset()
        with kernels.building_quickly(), mock.patch.object(kernels, "_library_of", wraps=kernels._library_of) as build:
            torch.testing.assert_close(torch.compile(fn)(x), fn(x))
        return "".join(call.args[0] for call in build.call_args_list)

    def one_kernel(x):
        return x.sin() + 0.371

    def two_kernels(x):
        return one_kernel(x) @ x * 0.529

    x = torch.randn(5, 5)
    assert "0.371" in run(one_kernel)
    built = run(two_kernels)
    assert "0.529" in built
    assert "0.371" not in built


def test_a_large_tensors_fingerprint_follows_its_values_and_not_its_layout():
    turned, fingerprint = torch.randn(300, 70).t(), Tracer(on_op=print).fingerprint
    assert fingerprint(turned) == fingerprint(turned.contiguous())
    assert fingerprint(turned) != fingerprint(turned.flip(0))
