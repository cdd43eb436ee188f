"""Each kind of target holds when all is well, and gives a finding with a true repro when it is not."""

from pathlib import Path

import pytest
import torch

import harness
from harness.report.page import check_page
from harness.repro.issue import issue_markdown
from harness.repro.script import repro_source
from suites.support import REFERENCE, command_json, regression
from tests.repro.test_repro import outcome
from tests.stacks import passes
from tools.score import lint_errors

CASES = Path(__file__).parent / "cases"
PLAIN = regression("gradient_accumulation")
# The case, its flags, the faulty pass, a sound one to put in its place, and the finding's rule and culprit.
FAULTS = [
    (PLAIN, {}, "miscomputing", "sound", "values", "replace_op"),
    (PLAIN, {"entry": "make_fx"}, "loosely_miscomputing", "sound", "values", "replace_op"),
    (PLAIN, {"entry": "reload"}, "wiping", "sound", "kept", "wipe_marks"),
    (PLAIN, {}, "raising", "sound", "runs", "give_up"),
    (PLAIN, {}, "ignoring_new_marks", "marking_all", "placement", "identity"),
    (CASES / "optimizer_step.py", {}, "wrong_cosine", "sound", "gradients", None),
    (CASES / "optimizer_step.py", {"entry": "make_fx"}, "wrong_cosine", "sound", "gradients", None),
    (CASES / "marked_graph.py", {}, "wrong_cosine", "sound", "gradients", None),
    (CASES / "marked_graph.py", {"entry": "make_fx"}, "wrong_sine", "sound", "values", None),
    (CASES / "flex_training.py", {}, "wrong_cosine", "sound", "gradients", None),
    (CASES / "wrapped_tensors.py", {}, "wrong_cosine", "sound", "gradients", None),
    (CASES / "wrapped_tensors.py", {"entry": "make_fx"}, "wrong_sine", "sound", "values", None),
    (CASES / "nested_options.py", {}, "takes_the_forwards_options", "sibling", "nested", None),
    (CASES / "nested_options.py", {}, "compiles_each_call", "sibling", "nested", None),
    (PLAIN, {"entry": "tests.stacks.passes:sound_tracer"}, "wrong_sine", "sound", "values", None),
]


def check(case, name, **flags):
    return harness.check_case(case, compiler=f"tests.stacks.passes:{name}", depth="partition", **flags)


@pytest.mark.parametrize(
    ("case", "flags", "fault", "sound", "rule", "culprit"), FAULTS, ids=lambda each: getattr(each, "stem", None)
)
def test_a_fault_and_its_repro(case, flags, fault, sound, rule, culprit, tmp_path):
    check(case, sound, **flags).raise_for_findings()
    report = check(case, fault, **flags)
    finding = next(each for each in report.findings if not each.known)
    assert (finding.check, finding.culprit, finding.stage) == (rule, culprit, "pass"), report
    source = repro_source(report.source, finding, report.verdict)
    code, printed = outcome(source, tmp_path / "repro.py", with_the_harness=True)
    assert code == 1 and ("AssertionError" in printed or rule == "runs"), printed
    assert lint_errors(tmp_path / "repro.py") == ""
    fixed = source.replace(f"import {fault} as", f"import {sound} as")
    assert outcome(fixed, tmp_path / "fixed.py", with_the_harness=True) == (0, "")


def test_the_culprit_is_named_everywhere():
    report = check(PLAIN, "wiping")
    finding, verdict = report.findings[0], report.verdict
    texts = str(report), check_page([("case", "", verdict)]), repro_source(report.source, finding, verdict)
    assert all("wipe_marks" in text for text in (*texts, issue_markdown("", finding, verdict)))


def test_a_tracer_that_loses_marks_is_caught():
    report = harness.check_case(PLAIN, entry="tests.stacks.passes:bare_tracer", depth="partition")
    assert "marks" in {each.check for each in report.findings if not each.known}


def test_the_callers_graph_is_left_alone():
    from tests.stacks.cases.marked_graph import fn

    before = fn.code, [dict(node.meta) for node in fn.graph.nodes]
    assert harness.check(fn, torch.randn(4, 2), entry="make_fx", compiler=passes.marking_all, depth="partition").ok
    assert (fn.code, [node.meta for node in fn.graph.nodes]) == before


@pytest.mark.parametrize(
    ("the_pass", "message"), [(passes.regional_inductor, "as `compiler=`"), (lambda *_: None, "returned NoneType")]
)
def test_a_pass_that_is_none_is_refused(the_pass, message):
    from tests.stacks.cases.wrapped_tensors import fn

    with pytest.raises(harness.UsageError, match=message):
        harness.check(fn, torch.randn(4), compiler=harness.pipeline(the_pass), depth="partition")


@pytest.mark.nightly
def test_flex_attentions_backward_through_inductor_is_refused_by_name():
    with pytest.raises(harness.UsageError, match="no CPU kernel for flex attention's backward"):
        harness.check_case(CASES / "flex_training.py")


def test_the_reference_pass_keeps_the_chunks_of_a_loss_apart():
    case = regression("chunks_share_a_mark")
    assert [each.kind for each in harness.check_case(case, depth="partition").findings] == ["peak"]
    assert harness.check_case(case, compiler=REFERENCE, depth="partition").expect(forward=8).ok


@pytest.mark.nightly
def test_fuzz_takes_a_pipeline(tmp_path):
    flags = ["--seed", 0, "--programs", 24, "--depth", "partition", "--max-ops", 8, "--workers", 1]
    code, found = command_json(
        "fuzz", *flags, "--pass", "tests.stacks.passes:wiping", "--max-findings", 1, "--out", tmp_path
    )
    assert code == 1 and [each["culprit"] for each in found["findings"] if not each["known"]] == ["wipe_marks"]


def test_a_mark_in_the_body_of_a_map_meets_the_bug_that_one_in_a_cond_does():
    report = harness.check_case(CASES / "map_body_marked.py", depth="partition")
    assert {each.known for each in report.findings} <= {"cond_branch_marked"}
    assert harness.check_case(CASES / "map_body_marked.py", compiler=REFERENCE, depth="partition").expect(forward=1).ok
