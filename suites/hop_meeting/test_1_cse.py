"""CSE does not tell differently annotated nodes apart. What goes wrong, and when?"""

from dataclasses import replace

import pytest

from suites.support import HOP_CASES, REFERENCE_PARTITIONER, REGRESSIONS, assert_no_finding, report_on


def merges(report):
    return [each for each in report.findings if (each.check, each.kind) == ("marks", "merged")]


@pytest.mark.parametrize(
    "path",
    [REGRESSIONS / "cse_twin.py", HOP_CASES / "twins_in_two_ids.py", HOP_CASES / "twins_in_two_stages.py"],
    ids=lambda p: p.stem,
)
def test_only_min_cut_merges_twins(path):
    assert merges(report_on(path, partitioner="min_cut"))
    assert report_on(path, partitioner="default").ok
    assert report_on(path, partitioner=REFERENCE_PARTITIONER, depth="trace").ok


def test_without_gradients_nothing_is_merged():
    assert report_on(REGRESSIONS / "cse_twin_inference.py").expect(forward=1).ok


def test_another_scalar_makes_another_op():
    assert report_on(HOP_CASES / "near_twins.py").ok


@pytest.mark.parametrize("partitioner", ["default", REFERENCE_PARTITIONER])
def test_duplicates_keep_their_marks(partitioner, flags, generated):
    flags = replace(flags, entry="compile", partitioner=partitioner, depth="trace")
    options = {"features": ["keywords", "other_keys"], "always": ["duplicates"], "max_ops": 12}
    generated.check(12, flags, assert_no_finding, **options)
