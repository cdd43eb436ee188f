"""CSE does not tell differently annotated nodes apart. What goes wrong, and when?"""

import pytest

from suites.generated import for_programs
from suites.support import HOP_CASES, REFERENCE_PARTITIONER, regression, report_on


def merges(report):
    return [each for each in report.findings if (each.check, each.kind) == ("marks", "merged")]


@pytest.mark.parametrize(
    "path",
    [regression("cse_twin"), HOP_CASES / "twins_in_two_ids.py", HOP_CASES / "twins_in_two_stages.py"],
    ids=lambda p: p.stem,
)
def test_only_min_cut_merges_twins(path):
    assert merges(report_on(path, partitioner="min_cut"))
    assert report_on(path, partitioner="default").ok
    assert report_on(path, partitioner=REFERENCE_PARTITIONER, depth="trace").ok


def test_without_gradients_nothing_is_merged():
    assert report_on(regression("cse_twin_inference")).expect(forward=1).ok


def test_another_scalar_makes_another_op():
    assert report_on(HOP_CASES / "near_twins.py").ok


DUPLICATES = {"features": ["keywords", "other_keys"], "always": ["duplicates"], "max_ops": 12, "entry": "compile"}


@for_programs(12, "trace", partitioner="default", **DUPLICATES)
def test_duplicates_keep_their_marks(checked):
    assert not checked.verdict.findings


@for_programs(12, "trace", partitioner=REFERENCE_PARTITIONER, **DUPLICATES)
def test_so_they_do_under_a_min_cut_that_knows_of_marks(checked):
    assert not checked.verdict.findings
