"""The smallest part of torch whose switching off cures a finding."""

import enum
import functools
from collections.abc import Sequence
from dataclasses import replace

from harness.core.errors import UsageError
from harness.core.findings import DEATHS, NUMBERS_DIFFER, Finding
from harness.core.names import Depth
from harness.core.settings import Job
from harness.known.applying import switching_off
from harness.known.watching import TorchPart
from harness.triage.fewest import fewest
from harness.triage.lab import Lab

_REWRITES = ("rule", "step", "pass", "decomposition")
# A part that is only the way to a fault cures it too. So those nearest to the kernels that could be at fault go first.
_IF_THE_GRAPH_IS_RIGHT = ("scheduler", "lowering", "view", "codegen", *_REWRITES)
_IF_THE_GRAPH_MAY_BE_WRONG = (*_REWRITES, "scheduler", "lowering", "view", "codegen")
_MOST_ONE_BY_ONE = 24


class Effect(enum.Enum):
    NONE = enum.auto()
    CURES = enum.auto()
    BREAKS = enum.auto()  # something else goes wrong, so this says nothing


def effect_of(names: Sequence[str], finding: Finding, job: Job, lab: Lab) -> Effect:
    try:
        verdict = lab.examine_quickly(replace(job, antidotes=(*job.antidotes, switching_off(*names))))
    except UsageError:
        return Effect.BREAKS
    left = [each for each in verdict.findings if each.depth == finding.depth or each.check == "runs"]
    if any(_is_the_same(each, finding) for each in left):
        return Effect.NONE
    return Effect.BREAKS if any(each.check == "runs" for each in left) else Effect.CURES


def _is_the_same(first: Finding, second: Finding) -> bool:
    """A wrong number may only have moved to another result."""
    both_have_numbers = first.kind in NUMBERS_DIFFER and second.kind in NUMBERS_DIFFER
    return both_have_numbers or (first.check, first.where) == (second.check, second.where)


def find_the_suspect(finding: Finding, job: Job, lab: Lab) -> None:
    """`job` shows the finding."""
    if finding.depth == Depth.PARTITION or finding.kind in DEATHS or finding.culprit:
        return
    try:
        lab.examine_quickly(replace(job, antidotes=(*job.antidotes, "harness.known.watching:watching")))
    except UsageError:  # torch has changed where we look
        return
    parts: list[TorchPart] = lab.ask("harness.known.watching:parts_seen")
    search = _Search(finding, job, lab)
    lowerings = tuple(each for each in parts if each.kind == "lowering")
    graph_is_right = lowerings and search.effect(lowerings) == Effect.CURES
    kinds = _IF_THE_GRAPH_IS_RIGHT if graph_is_right else _IF_THE_GRAPH_MAY_BE_WRONG
    for kind in ("layout", *kinds) if finding.check == "layout" else kinds:
        if part := search.one_of(tuple(each for each in parts if each.kind == kind)):
            finding.suspect, finding.suspect_at = part.name, part.place
            return


class _Search:
    def __init__(self, finding: Finding, job: Job, lab: Lab) -> None:
        self.effect = functools.cache(lambda parts: effect_of([each.name for each in parts], finding, job, lab))

    def one_of(self, parts: tuple[TorchPart, ...]) -> TorchPart | None:
        if not parts or self.effect(parts) == Effect.NONE:
            return None
        if len(needed := fewest(parts, lambda some: self.effect(some) == Effect.CURES)) == 1:
            return needed[0]
        return next((each for each in parts[:_MOST_ONE_BY_ONE] if self.effect((each,)) == Effect.CURES), None)
