"""A case that states its REGIONS has a golden. Accepting rewrites the printout, and never the stated counts."""

import pytest

from harness.core.versions import release
from harness.known.bug import torchs_bugs
from harness.report.golden import assert_golden, base_name
from suites.support import HOP_CASES, ROOT, regression, regression_cases, report_on, torch_release, written

GOLDEN = ROOT / "golden"
USUAL_TORCH = (2, 13)  # which the goldens with no version in their names are for
CASES = {
    f"{area}/{path.stem}": path
    for area, paths in (("regressions", regression_cases()), ("hop_meeting", sorted(HOP_CASES.glob("*.py"))))
    for path in paths
}
CASES |= {f"regressions/{bug.name}": bug.cases[0] for bug in torchs_bugs().values() if bug.cases}
CASES = {name: path for name, path in CASES.items() if written(path, "REGIONS") is not None}


def stated_counts(path):
    counts = written(path, "REGIONS")
    for version, later in (written(path, "REGIONS_SINCE") or {}).items():
        if release(version) <= torch_release():
            counts = later
    for version, earlier in (written(path, "REGIONS_UNTIL") or {}).items():
        if release(version) >= torch_release():
            return earlier
    return counts


@pytest.mark.parametrize("name", CASES)
def test_golden(name):
    report = report_on(CASES[name]).expect(**{"forward": 0, "backward": 0, "step": 0, **stated_counts(CASES[name])})
    assert_golden(report.verdict, GOLDEN / f"{name}.txt", USUAL_TORCH)


def test_no_golden_is_orphaned():
    stored = {f"{path.parent.relative_to(GOLDEN)}/{base_name(path)}" for path in GOLDEN.rglob("[!.]*.*")}
    stored = {name for name in stored if not name.startswith("small_graphs/")}
    assert stored - set(CASES) == set(), "Delete these goldens, or give their cases REGIONS."


def test_the_first_golden():
    assert report_on(regression("one_region")).summary == "sin [mul add] sin || cos mul [mul mul] cos mul"
