"""Each case of each of torch's bugs is named by its cause, and the first gets its stage."""

import pytest
import torch

from harness.api import shared_sandbox
from harness.known import lists
from harness.triage.judge import judge
from harness.triage.lab import Lab
from suites.support import is_excused, sampled, skip_if_it_cannot_run_here

BUGS = [bug for bug in lists.builtin().bugs if not bug.hangs_during]
CASES = {bug.name + case.stem.removeprefix("case"): (bug, case) for bug in BUGS for case in bug.cases}
SLOW = ("flex_value_layout", "flex_hides_nan", "pattern_drops_marks")


@pytest.mark.parametrize("name", sampled(CASES, [name for name in CASES if name not in SLOW][::6]))
def test_a_case_is_cured_and_blamed(name):
    bug, case = CASES[name]
    skip_if_it_cannot_run_here(case)
    if not bug.is_expected_in(torch.__version__):
        pytest.skip("this torch does not have the bug")
    findings = judge(bug.job_for(case), Lab.of(shared_sandbox()).quickly, lists.builtin()).findings
    assert all(map(is_excused, findings)), findings
    stages = [each.stage for each in findings if bug.name in (each.known, each.resembles)]
    assert bug.stage in stages if case == bug.cases[0] else stages, findings
