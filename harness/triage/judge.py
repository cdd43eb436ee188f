"""From a bare verdict to one whose findings have a stage and, if they are known, a name."""

from collections.abc import Callable
from dataclasses import replace

from harness.core.findings import Verdict
from harness.core.names import Depth
from harness.core.settings import TORCH_PASSES, Job
from harness.triage.blame import at_depth, blame
from harness.triage.known import KnownFinding, recognise

Examine = Callable[[Job], Verdict]


def with_torch_pass(job: Job, verdict: Verdict, depth: Depth) -> Job:
    return replace(job, flags=replace(job.flags, compiler=TORCH_PASSES[verdict.settings.marking], depth=depth))


def needed_for(verdict: Verdict, job: Job) -> Job:
    """Without the ways of calling that found nothing."""
    return replace(job, ways=tuple(way for way in job.ways if way in verdict.ways))


def name_known(verdict: Verdict, job: Job, examine: Examine, known: list[KnownFinding]) -> Verdict:
    recognise(verdict, known, lambda depth: examine(with_torch_pass(needed_for(verdict, job), verdict, depth)))
    return verdict


def judge(job: Job, examine: Examine, known: list[KnownFinding]) -> Verdict:
    verdict = examine(job)
    job = needed_for(verdict, job)
    blame(verdict, lambda depth: examine(at_depth(job, depth)))
    return name_known(verdict, job, examine, known)
