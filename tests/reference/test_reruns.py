"""The reference pass on what the main job gives torch's: regressions, generated programs and small graphs."""

import pytest

from harness.core.settings import Flags
from harness.known.bug import torchs_bugs
from harness.known.lists import Known
from suites import small_graphs
from suites.generated import for_programs
from suites.support import REFERENCE, regression_cases, report_on, sampled, skip_if_it_cannot_run_here, written

KNOWN = {bug.cases[0]: bug for bug in torchs_bugs().values() if bug.cases}
CASES = [*regression_cases(), *KNOWN]


def _is_for_the_reference(path):
    """Findings that arise before the pass, and cases for the sibling pass, are none of its business."""
    if path in KNOWN:
        return KNOWN[path].reference == "avoids it"
    settings = written(path, "SETTINGS") or {}
    return settings.get("marking") != "subgraph"


RERUNS = list(filter(_is_for_the_reference, CASES))


@pytest.mark.parametrize(
    "path",
    sampled(RERUNS, in_ci=RERUNS[::2]),
    ids=lambda path: KNOWN[path].name if path in KNOWN else path.stem,
)
def test_regression_with_the_reference_pass(path, flags, request):
    skip_if_it_cannot_run_here(path)
    entry = KNOWN.get(path)
    through_inductor = entry and (entry.stage == "inductor" or request.config.getoption("nightly"))
    depth = flags.depth or ("inductor" if through_inductor else "partition")
    report = report_on(path, compiler=REFERENCE, depth=depth, device=flags.device)
    assert not [each for each in report.findings if each.depth != "trace"], report


@for_programs(12, "inductor", compiler=REFERENCE, avoid=[["inference"], ["no_grad"], ["detach"]], max_ops=12)
def test_training_through_inductor(checked):
    checked.holds()


@for_programs(48, compiler=REFERENCE, max_ops=24)
def test_any_program(checked):
    checked.holds()


@for_programs(48, compiler=REFERENCE, entry="make_fx")
def test_any_whole_step(checked):
    checked.holds()


@pytest.mark.parametrize("size", sampled([1, 2, 3, 4], in_ci=[1, 2]))
def test_it_gets_no_small_graph_wrong(size):
    assert small_graphs.wrong_ones(list(small_graphs.all_of_size(size)), Flags(REFERENCE), Known()) == {}
