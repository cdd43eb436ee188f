"""What an antidote's cure does not prove, and what a known finding does to a user's test."""

from unittest import mock

import pytest
import torch
from torch._inductor import decomposition
from torch.fx.passes import regional_inductor as regional
from torch.fx.traceback import annotate

import harness
from harness.known import lists, probing
from harness.sandbox.sandbox import Sandbox
from suites.support import needs_torch

MARK = {"compile_with_inductor": 0}


def write_between_marks(x):
    buffer = x.clone()
    with annotate(MARK):
        before = buffer * 2
    buffer.add_(1)
    with annotate(MARK):
        return before + buffer * 2


def wrong_by_a_known_bug():
    return harness.check(write_between_marks, torch.ones(4), entry="make_fx", depth="partition")


def test_a_known_wrong_result_fails_with_its_cause_unless_it_is_allowed(tmp_path, monkeypatch):
    report = wrong_by_a_known_bug().raise_for_findings(allow_known=True)
    with pytest.raises(AssertionError, match=r"(?s)follow data edges only.*harness\.antidote.*allow = "):
        report.raise_for_findings()
    (tmp_path / "pyproject.toml").write_text('[tool.regional-harness]\nallow = ["mutation_between_marks"]\n')
    monkeypatch.chdir(tmp_path)
    assert not wrong_by_a_known_bug().raise_for_findings().ok


def test_a_misspelt_allowance_is_refused(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.regional-harness]\nallow = ["two_config"]\n')
    with pytest.raises(harness.UsageError, match="Did you mean 'two_configs'"):
        lists.everything(tmp_path)


def test_a_later_check_finds_its_probes_on_disk():
    wrong_by_a_known_bug()
    with mock.patch.object(Sandbox, "examine_many", side_effect=AssertionError("it probed again")):
        assert [each.known for each in wrong_by_a_known_bug().findings] == ["mutation_between_marks"]


def test_a_damaged_probe_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    wrong_by_a_known_bug()
    (path,) = tmp_path.glob(f"regional-harness/{next(probing.key_of_torch())}/*.json")
    path.write_text("{")
    assert [each.known for each in wrong_by_a_known_bug().findings] == ["mutation_between_marks"]


def test_a_cure_that_goes_round_a_slip_only_resembles(monkeypatch):
    """With ids ignored the regions are one, and the antidote that scoops each id by itself parts them again."""
    needs_torch("2.12", "`inductor_region`")
    scoop = regional._RegionScooper.scoop_regions

    def ignoring_ids(gm):
        marked = list(filter(regional._needs_inductor_compile, gm.graph.nodes))
        for node in marked:
            node.meta["custom"] = {"compile_with_inductor": 0}
        return scoop(gm)

    def fn(x):
        with annotate({"compile_with_inductor": {"inductor_region": 1}}):
            y = x.sin()
        with annotate({"compile_with_inductor": {"inductor_region": 2}}):
            return y.cos()

    monkeypatch.setattr(regional._RegionScooper, "scoop_regions", staticmethod(ignoring_ids))
    (finding,) = harness.check(fn, torch.ones(4), entry="make_fx", depth="partition").findings
    assert (finding.known, finding.may_be_known, finding.resembles) == (None, False, "crossed_region_ids")


def test_a_slip_in_a_decomposition_that_an_antidote_does_without_is_new(monkeypatch):
    def fn(x):
        with annotate(MARK):
            return torch.nn.functional.elu(x)

    monkeypatch.setitem(decomposition.decompositions, torch.ops.aten.elu_backward.default, lambda grad, *_: grad * 2)
    with (
        torch._inductor.config.patch(fallback_random=True, fx_graph_cache=False),
        torch._functorch.config.patch(enable_autograd_cache=False),
    ):
        report = harness.check(fn, torch.randn(4, requires_grad=True))
    assert [(each.check, each.known, each.may_be_known) for each in report.findings] == [("gradients", None, False)]
