"""A repro fails while its bug is there, passes once it is gone, and is a case for the same finding."""

import pytest

import harness
from harness.api import shared_sandbox
from harness.triage.repro import issue_markdown, repro_source
from suites.selftest.test_rules import EXPECTED, case_path
from suites.support import REFERENCE, REGRESSIONS


def outcome(source, path, depth="partition"):
    path.write_text(source)
    (result,) = shared_sandbox().run("suites.selftest.scripts:run", str(path), warm_for=depth)
    return result


@pytest.mark.parametrize(("fault", "case", "check", "kind", "stage"), EXPECTED, ids=[row[0] for row in EXPECTED])
def test_the_repro_of_a_planted_fault(fault, case, check, kind, stage, tmp_path):
    depth = "inductor" if stage == "inductor" else "partition"
    report = harness.check_case(case_path(case, tmp_path), compiler=f"tools.faults:{fault}", depth=depth)
    finding = next(each for each in report.findings if (each.check, each.kind) == (check, kind))
    source = repro_source(report.source, finding, report.verdict)
    code, printed = outcome(source, tmp_path / "repro.py", depth)
    assert code == 1 and "expected:" in printed and ("seen:" in printed or check == "runs"), printed
    fixed = source.replace(f"tools.faults import {fault}", "torch.fx.passes.regional_inductor import regional_inductor")
    assert outcome(fixed, tmp_path / "fixed.py", depth)[0] == 0


@pytest.mark.parametrize("entry", ["compile", "make_fx", "export", "reload"])
def test_the_repro_of_a_bug_in_torchs_pass(entry, tmp_path):
    report = harness.check_case(REGRESSIONS / "draws_reordered.py", entry=entry, depth="partition")
    source = repro_source(report.source, report.findings[0], report.verdict)
    code, printed = outcome(source, tmp_path / "repro.py")
    assert code == 1 and "seen:" in printed, printed
    ours = source.replace(
        "torch.fx.passes.regional_inductor import regional_inductor", REFERENCE.replace(":", " import ")
    )
    assert outcome(ours, tmp_path / "fixed.py")[0] == 0
    again = harness.check_case(tmp_path / "repro.py", depth="partition")
    assert (again.verdict.settings.entry, again.findings[0].known) == (entry, "draws_reordered")


def test_text_stays_text():
    report = harness.check_case(REGRESSIONS / "two_configs.py", depth="partition")
    finding = report.findings[0]
    finding.message = '```\n"""\nraise SystemExit(7)'
    source = repro_source(report.source, finding, report.verdict)
    assert not [line for line in source.splitlines() if line.lstrip().startswith("raise SystemExit(7)")]
    assert "\n````python\n" in issue_markdown(source, finding, report.verdict)
