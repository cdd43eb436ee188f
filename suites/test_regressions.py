"""Each file in regressions/ is a test. The case of a known finding is a strict expected failure."""

import pytest
import torch

import harness
from harness.triage import known
from suites.support import REFERENCE, REGRESSIONS, ROOT, report_on, skip_if_it_cannot_run_here, written

CASES = sorted(REGRESSIONS.glob("*.py"))
KNOWN = {each.case: each for each in known.everything(ROOT)}


def _depth(path, nightly):
    """A known finding that shows without Inductor is checked without it. So is a case that says so, except nightly."""
    if entry := KNOWN.get(path.name):
        return "partition" if entry.stage in ("trace", "autograd", "pass") else "inductor"
    return "inductor" if nightly else written(path, "DEPTH") or "inductor"


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_regression(path, flags, tally, request):
    skip_if_it_cannot_run_here(path)
    entry = KNOWN.get(path.name)
    depth = _depth(path, request.config.getoption("nightly"))
    report = harness.check_case(path, **{"depth": depth, **flags.given()}).raise_for_findings()
    found = [each for each in report.findings if entry and each.known == entry.name]
    if entry and entry.affects(report.verdict.torch_version) and not flags.given():
        assert found, f"{entry.name} no longer shows. If torch has fixed it, take this version off its list."
        assert entry.stage in ("", *(each.stage for each in found))
    elif not entry:
        report.raise_for_findings(allow_known=bool(flags.given()))
    if found:
        tally[f"known {entry.name}"] += 1
        pytest.xfail(entry.symptom)


@pytest.mark.parametrize("path", sorted(REGRESSIONS.glob("variations/*.py")), ids=lambda path: path.stem)
def test_another_way_to_a_known_cause_is_known(path):
    """Each file is named after the finding, and then after what is different about it."""
    skip_if_it_cannot_run_here(path)
    entry = KNOWN[f"{path.stem.partition('-')[0]}.py"]
    if not entry.affects(torch.__version__):
        pytest.skip("this torch does not have the bug")
    report = harness.check_case(path, depth=written(path, "DEPTH") or "partition")
    assert {each.known for each in report.findings} == {entry.name}, report


def _is_for_the_reference(path):
    """Findings that arise before the pass, and cases for the sibling pass, are none of its business."""
    if path.name in KNOWN:
        return KNOWN[path.name].reference == "avoids it"
    settings = written(path, "SETTINGS") or {}
    return settings.get("marking") != "subgraph"


FOR_THE_REFERENCE = list(filter(_is_for_the_reference, CASES))


@pytest.mark.parametrize("path", FOR_THE_REFERENCE, ids=lambda path: path.stem)
def test_regression_with_the_reference_pass(path, flags, request):
    skip_if_it_cannot_run_here(path)
    entry = KNOWN.get(path.name)
    through_inductor = entry and (entry.stage == "inductor" or request.config.getoption("nightly"))
    depth = flags.depth or ("inductor" if through_inductor else "partition")
    report = report_on(path, compiler=REFERENCE, depth=depth, device=flags.device)
    assert not [each for each in report.findings if each.depth != "trace"], report


def test_every_known_finding_has_its_case():
    assert [name for name in KNOWN if not (REGRESSIONS / name).exists()] == []
