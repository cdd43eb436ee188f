"""Each file in regressions/ is a test, and so is the case of each of torch's known bugs: a strict expected failure.

Those that are sorted by subject run a folder at a time, with their kernels built together, and the bugs' a stage at a
time. One that then does not do as expected gets the whole of `check`, which has the last word. So does one at the top,
and each with --nightly.
"""

from dataclasses import replace

import pytest

import harness
from harness.api import shared_sandbox
from harness.core.findings import Verdict
from harness.core.settings import Job
from harness.known import lists
from harness.known.bug import torchs_bugs
from suites.support import REGRESSIONS, ROOT, is_excused, regression_cases, skip_if_it_cannot_run_here, written

OWN = {each.case: each for each in lists.everything(ROOT).own}
BUGS = {bug.cases[0]: bug for bug in torchs_bugs().values() if bug.cases and not bug.hangs_during}


def _subject(path):
    return f"bugs of stage {BUGS[path].stage}" if path in BUGS else path.parent.name


def _with_its_subject(path):
    marks = [] if path.parent == REGRESSIONS else [pytest.mark.xdist_group(_subject(path).replace(" ", "_"))]
    if path in BUGS and _can_wait_for_the_night(path):
        marks.append(pytest.mark.nightly)
    return pytest.param(path, id=BUGS[path].name if path in BUGS else path.stem, marks=marks)


def _can_wait_for_the_night(path):
    """It has no fix that could be lost, and needs no mark or else several compiles."""
    return not BUGS[path].fixed_in and (BUGS[path].standing != "regional" or written(path, "EVERY_CALL"))


def _depth(path, nightly=False):
    """A known finding that shows without Inductor is checked without it. So is a case that says so, except nightly."""
    if entry := BUGS.get(path) or OWN.get(path.name):
        return "partition" if entry.stage in ("trace", "autograd", "pass") else "inductor"
    return "inductor" if nightly else written(path, "DEPTH") or "inductor"


@pytest.fixture(scope="module")
def in_a_batch(request):
    """A case's verdict on its plain calls. The first to be asked for runs all that are selected in its subject."""
    tests = [each for each in request.session.items if getattr(each, "originalname", "") == "test_regression"]
    selected = [each.callspec.params["path"] for each in tests if not _needs_every_call(each.callspec.params["path"])]
    verdicts = {}

    def verdict_on(path, flags):
        if path not in verdicts:
            batch = [each for each in selected if (_subject(each), _depth(each)) == (_subject(path), _depth(path))]
            batch = [each for each in batch if not _is_for_another_pass(each, flags)]
            flags = replace(flags, depth=flags.depth or _depth(path))
            jobs = [replace(Job.from_file(each, flags), ways=()) for each in batch]
            verdicts.update(zip(batch, shared_sandbox(flags.device).examine_many(jobs, flags.depth == "inductor")))
        return verdicts[path]

    return verdict_on


def _is_for_another_pass(path, flags):
    return flags.compiler and "marking" not in flags.given() and b'"marking": "subgraph"' in path.read_bytes()


def _needs_every_call(path):
    return path.parent == REGRESSIONS or written(path, "EVERY_CALL")


def _is_as_expected(verdict, bug):
    if not isinstance(verdict, Verdict):
        return False
    if not (bug and bug.is_expected_in(verdict.torch_version)):
        return verdict.holds
    others = [each for each in BUGS.values() if each.has_signs and each.is_expected_in(verdict.torch_version)]
    left = [each for each in verdict.findings if not _looks_like(bug, each, verdict)]  # a case may need two bugs
    return left != verdict.findings and all(any(_looks_like(other, each, verdict) for other in others) for each in left)


def _looks_like(bug, finding, verdict):
    return finding.depth == bug.depth and bug.has_its_signs(finding, verdict)


@pytest.mark.parametrize("path", list(map(_with_its_subject, [*regression_cases(), *sorted(BUGS, key=_subject)[::-1]])))
def test_regression(path, flags, tally, request, in_a_batch):
    skip_if_it_cannot_run_here(path)
    if _is_for_another_pass(path, flags):
        pytest.skip("is for the pass that compiles nested compile regions")
    entry, nightly = BUGS.get(path) or OWN.get(path.name), request.config.getoption("nightly")
    is_batched = not (nightly or _needs_every_call(path) or path.name in OWN)
    if is_batched and _is_as_expected(verdict := in_a_batch(path, flags), entry):
        shows = bool(verdict.findings)
    else:
        shows = _check_in_full(path, entry, flags, nightly, tally)
    if shows:
        tally[f"known {entry.name}"] += 1
        pytest.xfail(entry.symptom)


def _check_in_full(path, entry, flags, nightly, tally):
    """Whether its known finding shows."""
    report = harness.check_case(path, **{"depth": _depth(path, nightly), **flags.given()})
    if not (entry or flags.given()):
        report.raise_for_findings(allow_known=False)
    if not (report.findings and all(is_excused(each, tally) for each in report.findings)):
        report.raise_for_findings(allow_known=True)
    found = [each for each in report.findings if entry and entry.name in (each.known, each.resembles)]
    if entry and entry.is_expected_in(report.verdict.torch_version) and not flags.given():
        advice = f"run `regional-harness known --fixed {entry.name}`" if path in BUGS else "edit its `versions`"
        assert found, f"{entry.name} no longer shows. If torch has fixed it, {advice}."
        assert entry.stage in ("", *(each.stage for each in found))
    return bool(found)


def test_every_known_finding_of_our_own_has_its_case():
    assert [case for case in OWN if not any(REGRESSIONS.rglob(case))] == []
