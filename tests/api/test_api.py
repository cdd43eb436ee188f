"""`harness.check`, its report, and the pytest plugin."""

import random
import types
from dataclasses import dataclass

import expecttest
import pytest
import torch
from torch import nn
from torch.fx.traceback import annotate

import harness
from harness.known import lists
from tests import faults

MARK = {"compile_with_inductor": 0}


@dataclass
class Batch:
    x: torch.Tensor
    extras: dict


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm, self.second = nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 4)
        self.second.weight = self.first.weight

    def forward(self, batch, scale=1.0):
        with annotate(MARK):
            hidden = self.first(batch.x)
        hidden = nn.functional.dropout(self.norm(hidden), 0.5, self.training)
        with annotate(MARK):
            out = self.second(hidden) * scale
        return {"batch": Batch(out, {"sum": out.sum() + batch.extras["bias"]}), "label": "text"}


def batch():
    return Batch(torch.randn(6, 4), {"bias": torch.ones((), requires_grad=True)})


@pytest.mark.parametrize(("entry", "training"), [("compile", True), ("compile", False), ("make_fx", True)])
def test_a_model_is_checked_and_left_as_it_was(entry, training):
    model, given = Model().train(training), batch()
    model.first.bias.grad = gradient = torch.ones(4)
    weights = {name: each.clone() for name, each in model.state_dict().items()}
    states = torch.get_rng_state(), random.getstate(), torch._inductor.config.get_config_copy()
    config = {"torch._inductor.config.max_fusion_size": 3}
    report = harness.check(model, given, scale=2.0, entry=entry, depth="partition", config=config)
    assert report.ok, report
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert model.first.bias.grad is gradient and model.first.weight.grad is None and given.extras["bias"].grad is None
    assert torch.equal(states[0], torch.get_rng_state()) and model.training == training
    assert states[1:] == (random.getstate(), torch._inductor.config.get_config_copy())


@pytest.fixture(scope="module")
def report():
    return harness.check(Model(), batch(), depth="partition")


def test_the_report_says_where_regions_came_from_and_why_they_are_apart(report):
    first, second = (each for each in report.regions if each.graph == "forward")
    assert (first.modules, second.modules) == (["first"], ["second"])
    assert any(line.startswith("test_api.py:") for line in second.lines)
    assert "a path between them, through the unmarked `native_batch_norm" in second.apart_because.replace("`_", "`")
    assert second.apart_because in str(report) and "<svg" in report._repr_html_()


def test_expectations(report):
    report.expect(forward=2, compiled=["addmm", "second"], not_compiled="norm")
    for wrong, message in (
        ({"forward": 1}, "expected 1 forward region, seen 2"),
        ({"compiled": "norm"}, "expected 'norm' in a region"),
        ({"not_compiled": "addmm"}, "expected 'addmm' in no region"),
        ({"not_compiled": "nrom"}, "no op or module is named"),
    ):
        with pytest.raises(AssertionError, match=message):
            report.expect(**wrong)


def test_goldens_in_the_users_own_repository(report, tmp_path, monkeypatch):
    path = tmp_path / "golden" / "model.txt"
    monkeypatch.setattr("expecttest.ACCEPT", False)
    with pytest.raises(AssertionError, match="is missing"):
        report.assert_golden(path)
    with monkeypatch.context() as accepting:
        accepting.setattr("expecttest.ACCEPT", True)
        report.assert_golden(path)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    report.assert_golden(path)
    path.write_text(path.read_text().replace("addmm", "addmv"))
    with pytest.raises(AssertionError, match=r"(?s)-.*addmv.*EXPECTTEST_ACCEPT=1"):
        report.assert_golden(path)


def test_an_inline_golden():
    def fn(x):
        with annotate(MARK):
            x = torch.sin(x)
        return torch.cos(x)

    expecttest.assert_expected_inline(
        harness.check(fn, torch.ones(2), depth="partition").printout,
        """\
== forward, before the pass
in0: f32[2]
sin: f32[2] = sin(in0)  # compile_with_inductor=0
cos: f32[2] = cos(sin)
return [cos]

== forward, after the pass: 1 region
in0: f32[2]
region 0:
    sin: f32[2] = sin(in0)  # compile_with_inductor=0
cos: f32[2] = cos(sin)
return [cos]
""",
    )


def three_regions(x):
    with annotate(MARK):
        x = torch.sin(x)
    x = torch.exp(x)
    with annotate(MARK):
        x = torch.add(x, torch.cos(x), alpha=2)
    x = torch.exp(x)
    with annotate(MARK):
        return torch.tanh(x / 100)


@pytest.mark.parametrize(("fault", "depth"), [("drops_alpha", "partition"), ("lowers_cos_through_float16", "inductor")])
def test_the_first_wrong_region_is_named(fault, depth):
    report = harness.check(three_regions, torch.randn(8), compiler=getattr(faults, fault), depth=depth)
    assert "first differs at forward region 1 (test_api.py:" in str(report)
    with pytest.raises(AssertionError, match="values"):
        report.raise_for_findings()


def test_a_function_that_closes_over_a_module_gets_its_gradients_checked():
    layer = nn.Linear(4, 4)

    def fn(x):
        with annotate(MARK):
            return layer(x)

    report = harness.check(fn, torch.randn(2, 4), compiler=faults.rounds_gradients_through_float16, depth="partition")
    assert "Gradient of layer.weight" in report.findings[0].message and layer.weight.grad is None


def test_a_model_behind_an_object_is_left_as_it_was_whatever_the_case_does_to_it():
    trainer = types.SimpleNamespace(model=nn.Linear(4, 4), losses=[])
    weight, x = trainer.model.weight.detach().clone(), torch.randn(2, 4, requires_grad=True)

    def fn(x):
        with torch.no_grad():
            trainer.model.weight.mul_(0.5)
        trainer.model.eval()
        with annotate(MARK):
            trainer.losses.append(trainer.model(x).sum().detach())

    pending = trainer.model(x).sum()
    report = harness.check(fn, x, depth="partition")
    assert report.ok and report.coverage["values"] == {"judged": 2, "total": 2}, report
    assert torch.equal(trainer.model.weight, weight) and trainer.model.training and trainer.losses == []
    pending.backward()
    torch.testing.assert_close(x.grad, weight.sum(0).expand(2, 4))


def test_a_case_that_reads_an_activation_of_a_pending_backward_is_refused():
    x = torch.ones(2, requires_grad=True)
    hidden = x.exp()
    with pytest.raises(harness.UsageError, match="reads hidden, which is part of a graph"):
        harness.check(lambda y: y + hidden, torch.ones(2), depth="trace")
    hidden.sum().backward()


KNOWN = """
[[tool.regional-harness.known]]
name = "ours"
[[tool.regional-harness.known.match]]
checks = ["values", "repeat"]
traits = ["marked add"]
"""


def test_users_list_their_own_known_findings(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text(KNOWN)
    monkeypatch.chdir(tmp_path)
    report = harness.check(three_regions, torch.randn(8), compiler=faults.drops_alpha, depth="partition")
    assert [each.known for each in report.raise_for_findings().findings] == ["ours"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("traits", "trait", "Did you mean 'traits'"),
        ('traits = ["marked add"]', "", "would swallow other bugs"),
        ('name = "ours"', "name = 3", "`name` must be a str"),
        ('name = "ours"', "name = ", "Cannot read"),
    ],
)
def test_a_bad_known_finding_names_its_cause(old, new, message, tmp_path):
    (tmp_path / "pyproject.toml").write_text(KNOWN.replace(old, new))
    with pytest.raises(harness.UsageError, match=message):
        lists.everything(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"values"', '"value"', "rule 'value' can never match. Did you mean 'values'"),
        ("traits =", 'kinds = ["numbr"]\ntraits =', "kind 'numbr' can never match. Did you mean 'number'"),
        ("marked add", "!markd add", "trait 'markd add' can never match. Did you mean 'marked add'"),
    ],
)
def test_a_name_that_can_never_match_gets_a_warning(old, new, message, tmp_path):
    (tmp_path / "pyproject.toml").write_text(KNOWN.replace(old, new))
    with pytest.warns(UserWarning, match=message):
        assert lists.everything(tmp_path).own[-1].name == "ours"


def test_the_plugin_costs_nothing_unused_and_yields_option_names(pytester):
    pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--device')")
    pytester.makepyfile(
        """
        import sys
        def test_it(request):
            assert "torch" not in sys.modules
            options = request.config.option
            assert (options.device, options.regional_device, options.regional_depth) == ("mine", None, "trace")
        """
    )
    pytester.runpytest_subprocess("--device", "mine", "--depth", "trace").assert_outcomes(passed=1)


def test_the_fixture_fails_on_a_new_finding(regional_check, flags):
    if flags.given():
        pytest.skip("the command line's options would replace this test's")
    with pytest.raises(AssertionError, match="placement"):
        regional_check(three_regions, torch.randn(8), compiler=faults.compiles_nothing, depth="partition")
