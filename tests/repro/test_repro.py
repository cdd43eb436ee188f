"""A repro fails while its bug is there, passes once it is gone, and is a case for the same finding."""

import pytest

import harness
from harness.api import shared_sandbox
from harness.core.names import ENTRIES
from harness.repro.issue import issue_markdown
from harness.repro.script import repro_source, without_driver
from suites.support import REFERENCE, command, regression
from tests.checks.test_rules import EXPECTED, case_path, skip_if_it_cannot_show
from tools.score import lint_errors


def outcome(source, path, depth="partition", with_the_harness=False):
    path.write_text(source)
    (result,) = shared_sandbox().run("tests.scripts:run", str(path), with_the_harness, warm_for=depth)
    return result


@pytest.mark.parametrize(
    ("fault", "case", "check", "kind", "stage"),
    [pytest.param(*row, id=row[0], marks=[] if row in EXPECTED[::2] else pytest.mark.nightly) for row in EXPECTED],
)
def test_the_repro_of_a_planted_fault(fault, case, check, kind, stage, tmp_path):
    skip_if_it_cannot_show(fault)
    depth = "inductor" if stage == "inductor" else "partition"
    report = harness.check_case(case_path(case, tmp_path), compiler=f"tests.faults:{fault}", depth=depth)
    finding = next(each for each in report.findings if (each.check, each.kind) == (check, kind))
    source = repro_source(report.source, finding, report.verdict)
    code, printed = outcome(source, tmp_path / "repro.py", depth)
    assert code == 1 and ("AssertionError" in printed or check == "runs"), printed
    assert lint_errors(tmp_path / "repro.py") == ""
    fixed = source.replace(f"tests.faults import {fault}", "torch.fx.passes.regional_inductor import regional_inductor")
    assert outcome(fixed, tmp_path / "fixed.py", depth)[0] == 0


@pytest.mark.parametrize("entry", ENTRIES)
def test_the_repro_of_a_bug_in_torchs_pass(entry, tmp_path):
    report = harness.check_case(regression("draws_reordered"), entry=entry, depth="partition")
    source = repro_source(report.source, report.findings[0], report.verdict)
    code, printed = outcome(source, tmp_path / "repro.py")
    assert code == 1 and "AssertionError" in printed, printed
    ours = source.replace("torch.fx.passes.regional_inductor import", f"{REFERENCE.replace(':', ' import ')} as")
    assert outcome(ours, tmp_path / "fixed.py", with_the_harness=True)[0] == 0
    again = harness.check_case(tmp_path / "repro.py", depth="partition")
    assert (again.verdict.settings.entry, again.findings[0].known) == (entry, "draws_reordered")


def test_a_repro_of_a_kernels_numbers_runs_on_as_many_threads_as_the_check():
    report = harness.check_case(regression("maximum_not_found_again"))
    source = repro_source(report.source, report.findings[0], report.verdict)
    assert "torch.set_num_threads(1)" in source and 'patch("cpp.threads", 1)' in source


def test_text_stays_text():
    report = harness.check_case(regression("two_configs"), depth="partition")
    finding = report.findings[0]
    finding.message = finding.title = '```\n"""\nraise SystemExit(7)'
    source = repro_source(report.source, finding, report.verdict)
    assert not [line for line in source.splitlines() if line.lstrip().startswith("raise SystemExit(7)")]
    assert "\n````python\n" in issue_markdown(source, finding, report.verdict)


def test_the_issue_is_in_torchs_words():
    report = harness.check_case(regression("one_region"), compiler="tests.faults:compiles_nothing", depth="partition")
    title, body = issue_markdown("", report.findings[0], report.verdict).split("\n", 1)
    assert title == "# [regional_inductor] An annotated op is not compiled"
    assert 'annotate({"compile_with_inductor": 0}): mul, add' in body and "torch 2." in body
    assert "**Expected**\n\n```\nin 1 region" in body and "**Got**\n\n```\nin 0" in body
    assert not {"placement", "stage", "depth", "seen", "marked"} & set(body.split())


AWKWARD = """
import dataclasses
import torch
from torch.fx.traceback import annotate

copy = filter = forward_of = None  # names that a repro would like for itself


@dataclasses.dataclass
class Result:
    count: int
    value: torch.Tensor


class Trainer:
    def __init__(self):
        self.model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))


trainer = Trainer()


def fn(x):
    hidden = trainer.model(x)
    with annotate({"compile_with_inductor": 0}):
        return Result(3, torch.sin(hidden))


def make_inputs():
    return torch.randn(4, 4)
"""


@pytest.mark.parametrize("entry", ["compile", "make_fx"])
def test_a_dataclass_result_state_in_an_object_and_clashing_names(entry, tmp_path):
    (tmp_path / "case.py").write_text(AWKWARD)
    fault = "takes_cosh_for_cos"
    options = {"compiler": f"tests.passes:{fault}", "entry": entry, "depth": "partition"}
    report = harness.check_case(tmp_path / "case.py", **options)
    assert "trainer.model.0.weight" in report.findings[0].message
    source = repro_source(report.source, report.findings[0], report.verdict)
    code, printed = outcome(source, tmp_path / "repro.py")
    assert code == 1 and "AssertionError" in printed, printed
    assert outcome(source.replace(fault, "passes_through"), tmp_path / "fixed.py") == (0, "")


@pytest.mark.parametrize("entry", ENTRIES)
def test_it_runs_the_graph_that_the_harness_ran(entry, tmp_path):
    options = {"compiler": "tests.passes:raises_with_its_graph", "entry": entry, "depth": "partition"}
    report = harness.check_case(regression("one_region"), **options)
    _, printed = outcome(repro_source(report.source, report.findings[0], report.verdict), tmp_path / "repro.py")
    digest = report.findings[0].seen.split()[-1]
    assert len(digest) == 32 and digest in printed


def test_it_holds_only_what_its_finding_needs():
    report = harness.check_case(regression("one_region"), compiler="tests.faults:runs_the_original", depth="partition")
    source = repro_source(report.source, report.findings[0], report.verdict)
    assert "def assert_placed" in source
    assert [name for name in ("with_backward", "make_fx", "assert_close", "def walk", ": Any") if name in source] == []
    assert without_driver(source).split() == report.source.split()


@pytest.mark.slow
def test_a_test_method_for_torchs_own_suite(tmp_path):
    case = regression("two_configs")
    done = command("promote", case, "--style", "torch", "--name", "two_configs", "--depth", "partition", cwd=tmp_path)
    assert done.stdout.startswith("    def test_two_configs(self):\n") and list(tmp_path.iterdir()) == []
    suite = f"import torch\nclass Tests:\n{done.stdout}\nTests().test_two_configs()\n"
    code, printed = outcome(suite, tmp_path / "failing.py")
    assert code == 1 and "expected emulate_precision_casts" in printed, printed
    ours = suite.replace("torch.fx.passes.regional_inductor import", f"{REFERENCE.replace(':', ' import ')} as")
    assert outcome(ours, tmp_path / "fixed.py", with_the_harness=True)[0] == 0


def test_the_gradient_of_a_written_activation_is_judged_and_repeated(tmp_path):
    fault = "tests.faults:rounds_gradients_through_float16"
    report = harness.check_case(regression("computed_input_is_written"), compiler=fault, depth="partition")
    (finding,) = report.findings
    assert (finding.check, finding.kind, finding.stage) == ("gradients", "number", "pass")
    source = repro_source(report.source, finding, report.verdict)
    code, printed = outcome(source, tmp_path / "repro.py")
    assert code == 1 and "AssertionError" in printed, printed
    fixed = source.replace(fault.replace(":", " import "), "tests.passes import passes_through")
    assert outcome(fixed, tmp_path / "fixed.py")[0] == 0
