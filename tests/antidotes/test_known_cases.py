"""The case of each known finding, and each variation of it, is named by its cause and gets its stage."""

import pytest
import torch

import harness
from harness.api import shared_sandbox
from harness.core.settings import Flags, Job
from harness.triage import known
from harness.triage.judge import judge
from suites.support import REGRESSIONS, sampled, skip_if_it_cannot_run_here, written

ENTRIES = {each.name: each for each in known.builtin()}
WITH_A_CASE = [name for name, entry in ENTRIES.items() if "/" not in entry.case]
SLOW = ("flex_value_layout", "flex_hides_nan", "pattern_drops_marks")


@pytest.mark.parametrize("name", sampled(WITH_A_CASE, [name for name in WITH_A_CASE if name not in SLOW]))
def test_a_known_findings_case_is_cured_and_blamed(name):
    entry, path = ENTRIES[name], ENTRIES[name].case_in(REGRESSIONS)
    skip_if_it_cannot_run_here(path)
    if not entry.affects(torch.__version__):
        pytest.skip("this torch does not have the bug")
    job = Job.from_file(path, Flags(depth="inductor" if entry.stage == "inductor" else "partition"))
    findings = judge(job, shared_sandbox().examine_quickly, known.builtin()).findings
    assert None not in [each.known for each in findings], findings
    assert (name, entry.stage) in [(each.known, each.stage) for each in findings]


@pytest.mark.parametrize("path", sorted(REGRESSIONS.glob("variations/*.py")), ids=lambda path: path.stem)
def test_another_way_to_a_known_cause_is_known(path):
    """Each file is named after the finding, and then after what is different about it."""
    skip_if_it_cannot_run_here(path)
    entry = ENTRIES[path.stem.partition("-")[0]]
    if not entry.affects(torch.__version__):
        pytest.skip("this torch does not have the bug")
    report = harness.check_case(path, depth=written(path, "DEPTH") or "partition")
    assert {each.known for each in report.findings} == {entry.name}, report
