"""A finding's stage: the first whose addition makes it appear, shown by control runs."""

from collections.abc import Callable
from dataclasses import replace

from harness.errors import UsageError
from harness.records import Finding, Verdict
from harness.settings import TRACER_ONLY, Job

# Each rung adds one stage to the one before.
_LADDER = {TRACER_ONLY: "trace", "trace": "autograd", "partition": "pass", "inductor": "inductor"}
DEATHS = ("crash", "hang", "memory")


def blame(verdict: Verdict, run_at: Callable[[str], Verdict], findings: list[Finding] | None = None) -> None:
    """Set the stage of these findings, or of all. `run_at` runs the same case at another depth."""
    controls: dict[str, list[Finding]] = {}

    def shown_at(depth: str, finding: Finding) -> bool:
        if depth not in controls:
            try:
                controls[depth] = run_at(depth).findings
            except UsageError:
                controls[depth] = []
        return any(_same(finding, each) for each in controls[depth])

    for finding in verdict.findings if findings is None else findings:
        finding.stage = evident_stage(finding)
        if finding.stage is None:
            rungs = list(_LADDER)[: list(_LADDER).index(verdict.settings.depth)]
            rung = next((depth for depth in rungs if shown_at(depth, finding)), verdict.settings.depth)
            finding.depth, finding.stage = "trace" if rung == TRACER_ONLY else rung, _LADDER[rung]


def evident_stage(finding: Finding) -> str | None:
    """A run holds its own controls for the pass and Inductor, unless it died or was wrong before them."""
    return None if finding.depth == "trace" or finding.kind in DEATHS else _LADDER[finding.depth]


def _same(first: Finding, second: Finding) -> bool:
    same_place = all(first.details.get(key) == second.details.get(key) for key in ("where", "line"))
    return (first.check, first.kind) == (second.check, second.kind) and same_place


def at_depth(job: Job, depth: str) -> Job:
    return replace(job, flags=replace(job.flags, depth=depth))
