"""A known finding is a cause. Its antidote cures it, and another fault with its symptom is new."""

import functools
from dataclasses import replace

import pytest
import torch
from torch._dynamo.backends.common import aot_autograd
from torch.fx.passes import regional_inductor as regional
from torch.fx.traceback import annotate

import harness
from harness.api import shared_sandbox
from harness.campaign import investigate
from harness.campaign.investigate import Investigation
from harness.campaign.pool import run_batch
from harness.core.campaigns import Group
from harness.core.findings import Finding, Verdict
from harness.core.names import Depth
from harness.core.recipe import split_call
from harness.core.settings import Flags, Job, resolve
from harness.known import lists
from harness.known.bug import torchs_bugs
from harness.known.lists import Known
from harness.known.own import KnownFinding, Matcher
from harness.program.model import TextProgram
from harness.repro.inline import Import, Inliner
from harness.repro.script import repro_source
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage.groups import symptom_of
from harness.triage.lab import Lab
from harness.triage.naming import name_known
from suites.support import regression, sampled, torch_release
from tests.repro.test_repro import outcome
from tools.score import lint_errors

ENTRIES = {
    name: bug
    for name, bug in torchs_bugs().items()
    if bug.cases and bug.is_expected_in("2.13") and not bug.hangs_during
}
WITHOUT_INDUCTOR = [name for name, entry in ENTRIES.items() if entry.stage != "inductor"]


@pytest.fixture(autouse=True)
def only_on_the_usual_torch():
    if torch_release() != (2, 13):
        pytest.skip("written against torch 2.13; the regressions show the antidotes on each version")


def test_each_has_an_antidote_a_place_or_a_first_wrong_op():
    assert [
        name
        for name, entry in ENTRIES.items()
        if not (entry.antidote or entry.error or entry.is_known_by_its_first_wrong_op)
    ] == []
    silent_and_regional = [entry for entry in ENTRIES.values() if entry.silent and entry.standing == "regional"]
    assert len(silent_and_regional) > 15 and all(entry.antidote for entry in silent_and_regional)


@pytest.mark.slow
@pytest.mark.parametrize("name", sampled(ENTRIES, WITHOUT_INDUCTOR[::10]))
def test_another_fault_with_the_same_symptom_is_new(name):
    bug, lab = ENTRIES[name], Lab.of(shared_sandbox())
    job = bug.job_for(bug.cases[0])
    plain = lab.examine(job)
    original = next(each for each in plain.findings if bug.has_its_signs(each, plain))
    faulty = replace(
        lab, examine=functools.partial(lab.ask, "tests.known.lookalikes:examine_under_a_fault_like", original)
    )
    findings = name_known(faulty.examine(job), job, faulty, lists.builtin()).findings
    new = [each for each in findings if each.depth == original.depth and not (each.known or each.may_be_known)]
    assert any(each.check == original.check or each.kind == original.kind for each in new), findings


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("name", "depth", "seconds"),
    [("nested_checkpoints_hang", "trace", 1), ("pool_indices_take_minutes", "inductor", 2)],
)
def test_a_hang_is_known_by_its_antidote(name, depth, seconds):
    job = replace(Job.from_file(regression(name), Flags(depth=depth)), ways=())
    with Sandbox(Limits(seconds=seconds)) as sandbox:
        verdict = name_known(sandbox.examine(job), job, Lab.of(sandbox), lists.builtin())
    assert [(each.kind, each.known) for each in verdict.findings] == [("hang", name)]


def test_a_finding_is_named_by_the_antidote_that_cures_it_and_not_by_what_it_looks_like():
    def entry(name):
        return KnownFinding(name, [Matcher(["values"], text=".")], antidote=name)

    def examine(job):
        findings = [] if "cause" in job.antidotes else [Finding("values", "number", Depth.INDUCTOR, "Wrong.", "1", "2")]
        return Verdict(resolve({}, job.flags), "2.13.0", findings=findings)

    job, lab = Job("", Flags()), replace(Lab.of(shared_sandbox()), examine=examine)
    verdict = name_known(examine(job), job, lab, lists.Known(own=(entry("lookalike"), entry("cause"))))
    assert [each.known for each in verdict.findings] == ["cause"]


@pytest.mark.parametrize("name", ["crossed_region_ids", "cse_twin", "mutation_between_marks"])
def test_a_bug_is_known_by_its_cure_with_no_sign_to_point_to_it(name):
    known = lists.Known(tuple(replace(bug, signs=[]) for bug in torchs_bugs().values() if bug.antidote))
    job, lab = ENTRIES[name].job_for(regression(name)), Lab.of(shared_sandbox())
    assert {each.known for each in name_known(lab.examine(job), job, lab, known).findings} == {name}


@pytest.mark.parametrize("region", [{"inductor_region": 1}, 0])
def test_the_chunk_antidote_splits_only_where_memory_is_freed(region, tmp_path):
    """All of the loss is marked, under an id of its own or not."""
    case = (regression("chunks_share_a_mark")).read_text()
    case += f"\nfn = annotate({ {'compile_with_inductor': region} })(fn)\n"
    (tmp_path / "case.py").write_text(case)
    report = harness.check_case(tmp_path / "case.py", entry="make_fx", depth="partition")
    assert [each.known for each in report.findings] == (["chunks_share_a_mark"] if region else []), report


def test_the_antidote_for_marks_in_bodies_covers_map_and_leaves_the_other_branch_alone(tmp_path):
    (tmp_path / "case.py").write_text(BODIES)
    for entry in ("compile", "make_fx"):
        report = harness.check_case(tmp_path / "case.py", entry=entry, depth="trace")
        assert {each.known for each in report.findings} == {"cond_branch_marked_training"}, report


def test_the_antidote_for_marks_in_bodies_keeps_them_inside_a_marked_scan(tmp_path):
    (tmp_path / "case.py").write_text(MARKED_SCAN)
    report = harness.check_case(tmp_path / "case.py", entry="make_fx", depth="trace")
    assert {each.known for each in report.findings} == {"cond_branch_marked_training"}, report


MARKED_SCAN = """
import torch
from torch._higher_order_ops import scan
from torch.fx.traceback import annotate

def step(carry, x):
    with annotate({"stage": 1}):
        y = torch.sin(carry * x)
    return y, y.cos()

def fn(carry, xs):
    with annotate({"stage": 0}):
        return scan(step, carry, xs)

def make_inputs():
    return torch.randn(4, requires_grad=True), torch.randn(3, 4, requires_grad=True)
"""
BODIES = """
import torch
from torch._higher_order_ops import map as map_rows
from torch.fx.traceback import annotate

def marked(x):
    with annotate({"compile_with_inductor": 0}):
        return x.sin()

def fn(x):
    return map_rows(marked, x), torch.cond(x.sum() > 0, marked, lambda x: x.cos(), (x,))

def make_inputs():
    return (torch.randn(2, 4, requires_grad=True),)
"""


def test_the_antidote_for_hooks_keeps_out_the_marks_round_the_registration(tmp_path):
    case = (regression("marked_gradient_hook")).read_text()
    (tmp_path / "case.py").write_text(f"{case}\nfn = annotate({ {'stage': 1} })(fn)\n")
    report = harness.check_case(tmp_path / "case.py", depth="trace")
    assert {each.known for each in report.findings} == {"marked_gradient_hook"}, report


def test_the_antidote_for_strides_lets_a_backward_leave_out_a_gradient(tmp_path):
    (tmp_path / "case.py").write_text(FROZEN_OPERAND)
    job = Job.from_file(tmp_path / "case.py", Flags(depth="trace"))
    job = replace(job, ways=(), antidotes=(ENTRIES["traced_strides_differ"].antidote,))
    assert shared_sandbox().examine(job).holds


FROZEN_OPERAND = """
import torch

def fn(x, weight):
    return torch.nn.functional.batch_norm(x, None, None, weight, weight, training=True)

def make_inputs():
    return torch.randn(5, 3).mT, torch.randn(5, requires_grad=True)
"""


def draws(x):
    with annotate({"compile_with_inductor": 0}):
        first = torch.rand_like(x)
    second = torch.rand_like(x)
    with annotate({"compile_with_inductor": 0}):
        return first - second.cos()


def matches_eager():
    torch._dynamo.reset()
    compiled = torch.compile(draws, backend=aot_autograd(fw_compiler=regional.regional_inductor))
    results = []
    for fn in (draws, compiled):
        torch.manual_seed(0)
        with torch._inductor.config.patch(fallback_random=True):
            results.append(fn(torch.ones(4)))
    return torch.allclose(*results)


def test_users_switch_one_on_by_name_and_it_comes_off_again():
    before = vars(regional._RegionScooper)["scoop_regions"]
    assert not matches_eager()
    with harness.antidote("draws_reordered"):
        assert matches_eager()
    assert vars(regional._RegionScooper)["scoop_regions"] is before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two_config", "Did you mean 'two_configs'"),
        ("marked_scan", "has no antidote"),
        ("two_configs", "is stale on torch .*_RegionScooper"),
    ],
)
def test_it_refuses(name, message, monkeypatch):
    monkeypatch.delattr(regional, "_RegionScooper")
    with pytest.raises(harness.UsageError, match=message):
        harness.antidote(name)


def test_a_finding_behind_a_known_one_says_so_and_its_repro_holds_the_antidote(tmp_path):
    fault = "tests.faults:computes_float64_in_float32"
    case = (regression("crossed_region_ids")).read_text()
    (tmp_path / "case.py").write_text(case.replace("torch.randn(4, 4", "torch.randn(4, 4, dtype=torch.float64"))
    report = harness.check_case(tmp_path / "case.py", compiler=fault, depth="partition")
    first, behind = report.findings
    assert (first.known, behind.known, behind.check, behind.stage) == ("crossed_region_ids", None, "values", "pass")
    assert "needs:    the antidotes crossed_region_ids" in str(report)
    source = repro_source(report.source, behind, report.verdict)
    code, printed = outcome(source, tmp_path / "repro.py")
    assert code == 1 and "AssertionError" in printed and lint_errors(tmp_path / "repro.py") == "", printed
    fixed = source.replace(fault.replace(":", " import "), "tests.passes import passes_through")
    assert outcome(fixed, tmp_path / "fixed.py")[0] == 0


@pytest.mark.parametrize("entry", [each for each in ENTRIES.values() if each.antidote], ids=lambda each: each.name)
def test_each_works_as_a_repro_holds_it(entry):
    inliner = Inliner({"torch"}, {"torch": Import("torch")}, {})
    function, arguments = split_call(entry.antidote)
    name = inliner.use(function)
    namespace = {}
    exec("\n".join(["import torch", *inliner.imports, *inliner.definitions]), namespace)
    assert namespace.get("torch_", torch) is torch
    with namespace[name](*arguments):
        pass


OWN = """
[[tool.regional-harness.known]]
name = "ours"
antidote = "{antidote}"
[[tool.regional-harness.known.match]]
checks = ["gradients"]
traits = ["training"]
"""


@pytest.mark.parametrize(
    ("antidote", "name"), [("tests.passes:without_cosh", "ours"), ("contextlib:nullcontext", None)]
)
def test_users_give_an_antidote_of_their_own(antidote, name, tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text(OWN.format(antidote=antidote))
    monkeypatch.chdir(tmp_path)
    compiler = "tests.passes:takes_cosh_for_cos"
    report = harness.check_case(regression("one_region"), compiler=compiler, depth="partition")
    assert [each.known for each in report.findings] == [name]


def test_a_checkpointed_draw_that_the_antidote_marks_goes_through_inductor():
    entry = ENTRIES["checkpointed_draw_unmarked"]
    job = replace(Job.from_file(entry.cases[0], Flags()), ways=(), antidotes=(entry.antidote,))
    assert shared_sandbox().examine(job).holds


@pytest.mark.parametrize(
    ("compiler", "spoilt"), [(None, True), ("tests.faults:rounds_gradients_through_float16", False)]
)
def test_a_campaign_does_not_blame_torch_for_what_an_antidote_does(compiler, spoilt):
    job = Job.from_file(regression("one_region"), Flags(compiler, depth="partition"))
    job = replace(job, ways=(), antidotes=("tests.passes:harmful_antidote",))
    (verdict,) = run_batch(shared_sandbox(), [job], lists.builtin())
    assert (verdict.spoilt_by_antidotes, verdict.holds) == (spoilt, spoilt)
    assert not any(each.antidotes for each in verdict.findings)


@pytest.mark.parametrize(
    ("compiler", "spoilt"), [(None, True), ("tests.faults:rounds_gradients_through_float16", False)]
)
def test_what_still_needs_an_antidote_after_shrinking_is_that_antidotes_doing(compiler, spoilt):
    antidotes = ("tests.passes:harmful_antidote" if spoilt else ENTRIES["two_configs"].antidote,)
    job = replace(Job.from_file(regression("one_region"), Flags(compiler, depth="partition")), antidotes=antidotes)
    verdict = shared_sandbox().examine(job)
    finding = replace(verdict.findings[0], antidotes=list(antidotes))
    group = Group("new", symptom_of(finding), [], finding, verdict, job.source, 0, 0, 0)
    investigation = Investigation(group, TextProgram.of(job.source), job, shared_sandbox(), Known())
    investigation.run()
    assert (group.shrunk, investigation.is_spoilt) == (True, spoilt)


def test_shrinking_stops_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(investigate, "_MOST_SECONDS", 0)
    flags = Flags("tests.faults:rounds_gradients_through_float16", depth="partition")
    job = Job.from_file(regression("one_region"), flags)
    verdict = shared_sandbox().examine(job)
    group = Group("new", symptom_of(verdict.findings[0]), [], verdict.findings[0], verdict, job.source, 0, 0, 0)
    Investigation(group, TextProgram.of(job.source), job, shared_sandbox(), Known()).run()
    assert (group.source, group.finding.stage) == (job.source, "pass")
    assert group.notes == ["Shrinking and the search for a suspect stop after 0 s."]


def test_taking_antidotes_off_does_not_undo_what_the_pass_patched_on_import():
    flags = Flags("tests.faults:leaves_the_backward_unmarked", depth="trace")
    antidotes = (ENTRIES["backward_view_after_write"].antidote,)
    job = replace(Job.from_file(regression("one_region"), flags), ways=(), antidotes=antidotes)
    assert [verdict.holds for verdict in shared_sandbox().examine_many([job, job])] == [False, False]


def test_an_antidote_that_cannot_be_applied_is_one_error_on_the_quick_path_too():
    job = Job.from_file(regression("one_region"), Flags(depth="inductor"))
    with pytest.raises(harness.UsageError, match="Cannot apply the antidote"):
        shared_sandbox().examine_quickly(replace(job, antidotes=("tests.passes:no_such",)))
