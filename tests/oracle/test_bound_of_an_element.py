"""Nothing unrelated widens an element's bound, and what has no bound is not called judged."""

import numpy
import pytest
import torch
import torch.nn.functional as F
from numpy.random import uniform
from torch.fx.traceback import annotate

import harness
from harness.oracle.bound import Bound
from harness.repro.script import repro_source
from harness.run import observation
from tests.oracle.test_bound import verdict
from tests.repro.test_repro import outcome

aten = torch.ops.aten
MARK = {"compile_with_inductor": 0}


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(16, 64)


def replacing(old, new):
    def edit(gm, example_inputs):
        for node in gm.graph.find_nodes(op="call_function", target=old):
            node.target = new
        gm.recompile()
        return gm

    return harness.pipeline(edit, compiler=None, exact=False)


def rules_broken(fn, *inputs, **options):
    return {each.check for each in harness.check(fn, *inputs, **options).findings if not each.known}


def one_element_off(t):
    result = t.sin()
    result[0, 0] *= 1.2
    return result


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("is_large", [False, True])
def test_one_wrong_element_among_huge_ones(x, dtype, is_large, monkeypatch):
    monkeypatch.setattr(observation, "LARGE_BYTES", 0 if is_large else 1 << 30)
    hidden = torch.ones(16, 64, dtype=torch.bool)
    hidden[0, 0] = False

    def fn(t):
        return t.sin().masked_fill(hidden, -1e9) * 1.1

    assert "values" in rules_broken(fn, x.to(dtype), compiler=replacing(aten.sin.default, one_element_off))


def test_a_result_that_no_branch_reaches_is_judged_beside_one_that_rounding_decides():
    def fn(t):
        return torch.stack([t.sin().sum(), t.sum() * (2 if (t[0] * 7 / 7 > t[0]).item() else 3)])

    t = torch.tensor([0.3, 0.7], dtype=torch.bfloat16)
    assert verdict(fn, lambda t: fn(t) * torch.tensor([1, 2 / 3]).bfloat16(), t) is None
    assert verdict(fn, lambda t: fn(t) * 1.1, t).index == (0,)


def test_a_size_that_rounding_decides_is_no_finding(x):
    def fn(t):
        return t[t * 1.1 > 0.3]

    near = torch.linspace(0.25, 0.3, 50).bfloat16()
    wide = near[near.float() * 1.1 > 0.3]
    assert wide.shape != fn(near).shape
    assert verdict(fn, lambda _: wide, near) is None
    assert verdict(lambda t: t[t > 0], lambda t: t[t > 0][1:], x).kind == "form"


def test_a_loop_that_ends_only_without_noise_is_still_judged():
    def root(t):
        guess = t
        while ((better := (guess + t / guess) / 2) < guess).any():
            guess = torch.minimum(guess, better)
        return guess

    assert verdict(root, lambda t: t.sqrt() * 1.01, torch.tensor([2.0, 3.0])).kind == "number"


@pytest.mark.parametrize("dtype", [torch.int64, torch.uint64])
def test_large_integers_have_no_bound(dtype):
    big = (2**62 + torch.arange(4)).to(dtype)
    assert verdict(torch.clone, lambda t: (t.long() + 1).to(dtype), big).kind == "number"


def test_an_index_may_point_to_as_good_a_value_and_to_no_other():
    row = torch.tensor([[1.0, 1.0078125, 0.5, 0.25]], dtype=torch.bfloat16)

    def pointing_to(index):
        return verdict(lambda t: (t * 1.1).sin().argmax(1), lambda _: torch.tensor([index]), row)

    assert [pointing_to(index) is None for index in (0, 1, 2, 4, -1)] == [True, True, False, False, False]


def test_ties_survive_arithmetic_and_follow_the_ops_own_rule():
    row = torch.tensor([0.3, 0.1, 0.3, 0.2])
    assert verdict(lambda t: (t * 1.1 + 0.7).argmax(), lambda _: torch.tensor(2), row).kind == "number"
    assert verdict(lambda t: t.topk(1).indices, lambda t: 2 - t.topk(1).indices, row) is None
    assert verdict(lambda t: t.sort(stable=True).indices, lambda _: torch.tensor([1, 3, 2, 0]), row).kind == "number"


@pytest.mark.parametrize("make", [lambda t: t.new_zeros(4), lambda t: torch.arange(4.0) * 0, lambda t: t.exp() * 0])
def test_the_sign_of_zero_is_judged_whatever_made_the_operands(make):
    def fn(t):
        return t.trunc() + make(t)

    passes = replacing(aten.add.Tensor, lambda first, second: first)
    kinds = [each.kind for each in harness.check(fn, -torch.rand(4), compiler=passes).findings]
    assert kinds == ["sign of zero"]


def test_the_sign_of_a_zero_that_a_maximum_gives_is_free(x):
    assert harness.check(torch.relu, x, compiler=replacing(aten.relu.default, lambda t: t * (t > 0))).ok


def test_a_case_whose_only_result_is_rounding_error_is_undecided(x):
    def fn(t):
        return t.sin().square() + t.cos().square() - 1

    report = harness.check(fn, x, compiler=replacing(aten.sin.default, lambda t: t.sin() * (1 + 4e-7)))
    assert (report.ok, report.findings, report.coverage["values"]["judged"]) == (False, [], 0)
    assert "undecided: none of its values" in str(report).splitlines()[0]
    with pytest.raises(AssertionError, match="undecided"):
        report.raise_for_findings()


class Tagged(list):
    pass


def tagged(y):
    items = Tagged([1])
    items.extra = y
    return items


@pytest.mark.parametrize("entry", ["compile", "make_fx"])
@pytest.mark.parametrize("wrap", [lambda y: lambda: y, lambda y: {y}, tagged], ids=["closure", "set", "tag"])
def test_a_result_is_found_wherever_it_is_held(wrap, entry, x):
    def fn(t):
        return t + 1, wrap(t.sin())

    assert not rules_broken(fn, x, entry=entry, depth="partition")
    assert "values" in rules_broken(fn, x, entry=entry, compiler=replacing(aten.sin.default, aten.cos.default))


def test_the_tensors_of_a_set_are_matched_by_their_values(x):
    def fn(t):
        return {t.sin(), t.cos(), t.exp()}

    assert harness.check(fn, x, depth="partition").coverage["values"] == {"judged": 3, "total": 3}
    with pytest.raises(harness.UsageError, match="in a set"):
        harness.check(fn, x, depth="partition", entry="make_fx")


def noisy(t):
    with annotate(MARK):
        inside = F.dropout(t.sin(), 0.25) + torch.rand_like(t)
    return F.dropout(inside, 0.5)


@pytest.mark.parametrize("entry", ["make_fx", "reload"])
def test_values_behind_draws_in_and_after_a_region_are_all_judged(entry, x):
    report = harness.check(noisy, x.requires_grad_(), entry=entry)
    assert report.ok and report.coverage["values"] == report.coverage["gradients"] == {"judged": 1, "total": 1}


def test_a_dropout_whose_scale_is_a_little_off_is_found_and_its_repro_works(x, tmp_path):
    case = "import torch\nfrom torch.fx.traceback import annotate\ndef make_inputs(): return torch.randn(8, 8)\n"
    case += f"def fn(t):\n    with annotate({MARK}):\n        return torch.nn.functional.dropout(t.sin(), 0.25)\n"
    (tmp_path / "case.py").write_text(case)
    report = harness.check_case(tmp_path / "case.py", compiler="tests.passes:scales_dropout_wrongly")
    assert (report.findings[0].check, report.findings[0].stage) == ("values", "inductor"), report
    source = repro_source(report.source, report.findings[0], report.verdict)
    code, printed = outcome(source, tmp_path / "repro.py", "inductor")
    assert code == 1 and "AssertionError" in printed, printed
    assert (
        outcome(source.replace("scales_dropout_wrongly", "passes_through"), tmp_path / "fixed.py", "inductor")[0] == 0
    )


def test_numpys_random_numbers_are_compared_under_any_name(x):
    def fn(t):
        return t.sin() * torch.from_numpy(numpy.random.rand(64) + uniform(0, 1, 64))

    assert harness.check(fn, x, depth="partition").ok
    assert "values" in rules_broken(fn, x, compiler=replacing(aten.sin.default, aten.cos.default))


def test_there_is_no_bound_if_the_noisy_runs_do_not_get_to_their_end(x):
    def run(shadow):
        if shadow.noise:
            raise ValueError("off by a rounding")
        return {"output": x.double().sin()}

    bound = Bound(run, {"output": x.sin()})
    assert bound.spread("output", 2).allowed().isinf().all()
    assert "off by a rounding" in bound.failure


def test_a_transposed_convolution_may_add_in_half_precision_in_any_order():
    def convolve(image):
        return F.conv_transpose2d(image, weight, stride=2, dilation=2)

    def backwards(image):
        return F.conv_transpose2d(image.flip(2, 3), weight.flip(2, 3), stride=2, dilation=2).flip(2, 3)

    torch.manual_seed(0)
    image, weight = torch.randn(8, 1, 24, 24).half(), torch.randn(1, 1, 5, 4).half()
    assert verdict(convolve, backwards, image) is None
    assert verdict(convolve, lambda image: convolve(image) * 1.02, image).kind == "number"
