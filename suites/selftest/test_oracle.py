"""The float64 bound lets rounding through, and nothing larger."""

import pytest
import torch

from harness.oracle.bound import Bound
from harness.oracle.numbers import difference
from harness.run.calls import Watcher


def verdict(fn, other, *inputs):
    """What the oracle says of `other`'s result, where `fn` is the program."""

    def run(watcher):
        copies = [each.clone() for each in inputs]
        with watcher.forward():
            result = fn(*copies)
        return {"output": watcher.read(result)}

    eager = run(Watcher())
    return difference("output", eager["output"], other(*inputs), Bound(run, eager))


def chain(x):
    return torch.softmax(torch.exp(x) * x + x, -1).sum(0)


@pytest.fixture
def x():
    return torch.randn(16, 64, generator=torch.Generator().manual_seed(0))


def test_bfloat16_with_float32_between_ops_holds(x):
    assert verdict(chain, lambda t: chain(t.float()).bfloat16(), x.bfloat16()) is None


def test_a_cancelling_sum_in_another_order_holds(x):
    terms = torch.cat([x.flatten() * 1e4, -x.flatten() * 1e4])
    assert terms.sum() != terms.cumsum(0)[-1]
    assert verdict(torch.sum, lambda t: t.cumsum(0)[-1], terms) is None


def test_a_value_that_rounding_decides_holds():
    near_ties = torch.tensor([0.3, 0.7, 1.1, 1.9, 2.3], dtype=torch.bfloat16)
    assert verdict(lambda t: (t * 10).floor(), lambda t: (t.float() * 10).floor().bfloat16(), near_ties) is None


def test_writes_through_views_are_followed(x):
    def writes(t):
        t[1:].mul_(3)
        return t.sin()

    assert verdict(writes, lambda t: writes(t.double()).float(), x) is None
    assert verdict(writes, torch.sin, x).kind == "number"


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda t: t.half().float(), "number"),
        (lambda t: t * (1 + 1e-4), "number"),
        (lambda t: t.index_fill(0, torch.tensor(3), torch.nan), "not finite"),
        (lambda t: t.double(), "form"),
        (lambda t: t[None], "form"),
        (lambda t: None, "none"),
    ],
)
def test_a_small_fault_is_caught(x, spoil, kind):
    assert verdict(chain, lambda t: spoil(chain(t)), x).kind == kind


def test_none_is_not_zero():
    assert difference("gradient", None, torch.zeros(2), None).kind == "none"


def test_a_bias_within_every_elements_bound_is_caught(x):
    assert verdict(torch.sin, lambda t: t.sin() * (1 + 7e-7), x).kind == "bias"
    signs = torch.randint(2, x.shape, generator=torch.Generator().manual_seed(1)) * 2 - 1
    assert verdict(torch.sin, lambda t: t.sin() * (1 + 7e-7 * signs), x) is None


def test_a_constant_that_is_rounded_otherwise_is_no_bias(x):
    assert verdict(lambda t: (t * 20 / 3).exp(), lambda t: (t * (20 / 3)).exp(), x) is None
