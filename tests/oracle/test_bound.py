"""The float64 bound lets rounding through, and nothing larger."""

import pytest
import torch
from torch.fx.traceback import annotate

import harness
from harness.oracle.bound import Bound
from harness.oracle.numbers import difference
from harness.run.calls import Watcher
from suites.support import needs_torch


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


@pytest.mark.parametrize("training", [True, False])
def test_a_batch_norm_with_another_epsilon_is_found(x, training):
    def norm(t, eps=1e-5):
        return torch.nn.functional.batch_norm(t + 3, torch.zeros(64), torch.ones(64), training=training, eps=eps)

    assert verdict(norm, lambda t: norm(t, eps=1e-4), x).kind == "number"


PICKS = {
    "amax": lambda t: t.amax(0),
    "amin": lambda t: t.amin(0),
    "aminmax": lambda t: sum(t.aminmax(dim=0)),
    "max": torch.max,
    "min": torch.min,
    "median": torch.median,
    "nanmedian": torch.nanmedian,
    "infinity norm": lambda t: torch.linalg.vector_norm(t, torch.inf, 0),
    "scatter_reduce": lambda t: t[:1].scatter_reduce(0, torch.zeros(15, 64, dtype=torch.long), t[1:], "amax"),
    "index_reduce": lambda t: t[:1].index_reduce(0, torch.zeros(15, dtype=torch.long), t[1:], "amin"),
    "scatter_reduce_": lambda t: t[:1].clone().scatter_reduce_(0, torch.zeros(15, 64).long(), t[1:], "amax"),
    "index_reduce_": lambda t: t[:1].clone().index_reduce_(0, torch.zeros(15).long(), t[1:], "amin"),
}


@pytest.mark.parametrize("name", PICKS)
def test_a_gradient_that_finds_the_picked_element_by_its_value_is_judged(x, name):
    if name == "aminmax":
        needs_torch("2.12", "its derivative")

    def gradient(t):
        t = t.detach().requires_grad_()
        return torch.autograd.grad(PICKS[name]((t / 4).sin()).sum(), t)[0]

    assert verdict(gradient, lambda t: gradient(t.double()).float(), x) is None
    assert verdict(gradient, lambda t: gradient(t) * 1.01, x).kind == "number"
    assert verdict(gradient, lambda t: gradient(t).index_fill(0, torch.tensor(15), 2), x).kind == "number"


NOTES = []


@torch.library.custom_op("test_oracle::note", mutates_args=())
def note(t: torch.Tensor) -> None:
    NOTES.append(t.sum())


note.register_effect(torch._library.effects.EffectType.ORDERED)


def test_what_an_op_with_an_effect_leaves_behind_is_judged(x):
    def noted(t, times=1, dtype=torch.float32):
        NOTES.clear()
        for _ in range(times):
            note((t.to(dtype) * 1000).sin().float())
        return sum(NOTES, torch.zeros(()))

    assert verdict(noted, lambda t: noted(t, dtype=torch.float64), x) is None
    assert verdict(noted, lambda t: noted(t, times=0), x).kind == "number"
    assert verdict(noted, lambda t: noted(t, times=2), x).kind == "number"


def root_of_a_rounding_error(x):
    with annotate({"compile_with_inductor": 0}):
        return (x * 7 / 7 - x).sqrt()


def test_an_element_with_no_bound_is_not_called_judged(x):
    report = harness.check(root_of_a_rounding_error, x.bfloat16())
    assert report.ok and "judged only in part" in str(report).splitlines()[0], report
    assert 0 < report.verdict.unjudged_elements < x.numel() / 2


def test_the_sign_of_zero_is_judged_in_a_result_with_no_bound(x):
    def fn(x):
        return torch.cat([root_of_a_rounding_error(x), -(x[:1].abs() * 0)])

    def rewrite(gm, example_inputs):
        aten = torch.ops.aten
        for node in gm.graph.find_nodes(op="call_function", target=aten.neg.default):
            node.target, node.args = aten.rsub.Scalar, (node.args[0], 0.0)
        for node in gm.graph.find_nodes(op="call_function", target=aten.div.Tensor):
            node.target, node.args = aten.mul.Tensor, (node.args[0], 1 / node.args[1])
        gm.recompile()
        return gm

    report = harness.check(fn, x, compiler=harness.pipeline(rewrite, compiler=None, exact=False))
    assert [each.kind for each in report.findings] == ["sign of zero"], report


def test_a_repro_allows_less_than_an_error_that_is_just_outside_the_bound():
    def fn(x):
        return x + 1.0

    def finding_with(error):
        def add_more(gm, example_inputs):
            (node,) = gm.graph.find_nodes(op="call_function", target=torch.ops.aten.add.Tensor)
            node.update_arg(1, 1.0 + error)
            gm.recompile()
            return gm

        compiler = harness.pipeline(add_more, compiler=None, exact=False)
        return harness.check(fn, torch.full((1,), 0.1), compiler=compiler).findings[0]

    error = 1.08 * finding_with(error=1.0).value.allowed
    assert 0 < finding_with(error).probe.arguments["atol"] < error


@pytest.mark.parametrize("stable", [False, True])
def test_only_a_stable_sort_fixes_which_of_equal_values_gets_which_gradient(stable):
    def gradient(watcher, order):
        x = torch.tensor([2.0, 1.0, 1.0, 1.0], requires_grad=True)
        with watcher.forward():
            x[order].sort(stable=stable).values.backward(torch.tensor([5.0, 6.0, 7.0, 8.0]))
        return {"gradient": watcher.read(x.grad)}

    eager, other = (gradient(Watcher(), order) for order in ([0, 1, 2, 3], [0, 2, 3, 1]))
    bound = Bound(lambda watcher: gradient(watcher, [0, 1, 2, 3]), eager)
    assert bool(difference("gradient", eager["gradient"], other["gradient"], bound)) == stable
