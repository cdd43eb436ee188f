"""A finding's stage: the first whose addition makes it appear, shown by control runs."""

from collections.abc import Callable
from dataclasses import replace

from harness.core.errors import UsageError
from harness.core.findings import DEATHS, Finding, Verdict
from harness.core.names import Depth, Stage
from harness.core.settings import TORCH_PASSES, Job


def blame(verdict: Verdict, run_at: Callable[[Depth], Verdict], findings: list[Finding] | None = None) -> None:
    """Set the stage of these findings, or of all. `run_at` runs the same case at another depth."""
    controls: dict[Depth, list[Finding]] = {}

    def shown_at(depth: Depth, finding: Finding) -> bool:
        if depth not in controls:
            try:
                controls[depth] = run_at(depth).findings
            except UsageError:
                controls[depth] = []
        return any(_same(finding, each) for each in controls[depth])

    for finding in verdict.findings if findings is None else findings:
        finding.stage = evident_stage(finding)
        if finding.stage is None:
            controls_below = (depth for depth in Depth if depth < verdict.settings.depth)
            first = next((depth for depth in controls_below if shown_at(depth, finding)), verdict.settings.depth)
            finding.depth, finding.stage = max(first, Depth.TRACE), first.stage


def evident_stage(finding: Finding) -> Stage | None:
    """A run holds its own controls for the pass and Inductor, unless it died or was wrong before them."""
    return None if finding.depth == Depth.TRACE or finding.kind in DEATHS else finding.depth.stage


def _same(first: Finding, second: Finding) -> bool:
    return all(getattr(first, name) == getattr(second, name) for name in ("check", "kind", "where", "line"))


def at_depth(job: Job, depth: Depth) -> Job:
    return replace(job, flags=replace(job.flags, depth=depth))


def needed_for(verdict: Verdict, job: Job) -> Job:
    """Without the ways of calling that found nothing."""
    return replace(job, ways=tuple(way for way in job.ways if way in verdict.ways))


def with_torch_pass(job: Job, verdict: Verdict, depth: Depth) -> Job:
    return replace(job, flags=replace(job.flags, compiler=TORCH_PASSES[verdict.settings.marking], depth=depth))
