"""Each file in regressions/ is a test. The case of a known finding is a strict expected failure.

Those that are sorted by subject run a folder at a time, with their kernels built together. One that then does not do
as expected gets the whole of `check`, which has the last word. So does one at the top, and each with --nightly.
"""

from dataclasses import replace

import pytest

import harness
from harness.api import shared_sandbox
from harness.core.findings import Verdict
from harness.core.settings import Job
from harness.triage import known
from suites.support import REGRESSIONS, ROOT, regression_cases, skip_if_it_cannot_run_here, written

KNOWN = {each.case: each for each in known.everything(ROOT)}


def _with_its_folder(path):
    group = [] if path.parent == REGRESSIONS else pytest.mark.xdist_group(path.parent.name)
    return pytest.param(path, id=path.stem, marks=group)


def _depth(path, nightly=False):
    """A known finding that shows without Inductor is checked without it. So is a case that says so, except nightly."""
    if entry := KNOWN.get(path.name):
        return "partition" if entry.stage in ("trace", "autograd", "pass") else "inductor"
    return "inductor" if nightly else written(path, "DEPTH") or "inductor"


@pytest.fixture(scope="module")
def in_a_batch(request):
    """A case's verdict on its plain calls. The first to be asked for runs all that are selected in its folder."""
    tests = [each for each in request.session.items if getattr(each, "originalname", "") == "test_regression"]
    selected = [each.callspec.params["path"] for each in tests if not _needs_every_call(each.callspec.params["path"])]
    verdicts = {}

    def verdict_on(path, flags):
        if path not in verdicts:
            batch = [each for each in selected if (each.parent, _depth(each)) == (path.parent, _depth(path))]
            flags = replace(flags, depth=flags.depth or _depth(path))
            jobs = [replace(Job.from_file(each, flags), ways=()) for each in batch]
            verdicts.update(zip(batch, shared_sandbox(flags.device).examine_many(jobs, flags.depth == "inductor")))
        return verdicts[path]

    return verdict_on


def _needs_every_call(path):
    return path.parent == REGRESSIONS or written(path, "EVERY_CALL")


def _is_as_expected(verdict, entry):
    if not isinstance(verdict, Verdict):
        return False
    if not (entry and entry.affects(verdict.torch_version)):
        return verdict.holds
    return bool(verdict.findings) and all(any(known.matching(each, verdict, [entry])) for each in verdict.findings)


@pytest.mark.parametrize("path", list(map(_with_its_folder, regression_cases())))
def test_regression(path, flags, tally, request, in_a_batch):
    skip_if_it_cannot_run_here(path)
    entry, nightly = KNOWN.get(path.name), request.config.getoption("nightly")
    if not (nightly or _needs_every_call(path)) and _is_as_expected(verdict := in_a_batch(path, flags), entry):
        shows = bool(verdict.findings)
    else:
        shows = _check_in_full(path, entry, flags, nightly)
    if shows:
        tally[f"known {entry.name}"] += 1
        pytest.xfail(entry.symptom)


def _check_in_full(path, entry, flags, nightly):
    """Whether its known finding shows."""
    report = harness.check_case(path, **{"depth": _depth(path, nightly), **flags.given()}).raise_for_findings()
    found = [each for each in report.findings if entry and each.known == entry.name]
    if entry and entry.affects(report.verdict.torch_version) and not flags.given():
        assert found, f"{entry.name} no longer shows. If torch has fixed it, take this version off its list."
        assert entry.stage in ("", *(each.stage for each in found))
    elif not entry:
        report.raise_for_findings(allow_known=bool(flags.given()))
    return bool(found)


def test_every_known_finding_has_its_case():
    assert [name for name, entry in KNOWN.items() if not entry.case_in(REGRESSIONS).exists()] == []
