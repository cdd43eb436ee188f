"""The fewest modules or lines to leave unmarked, so that a case holds.

The marks are taken off the graphs just before the pass. It starts from whole modules, and goes into those it needs.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.core.findings import Narrowing, Verdict
from harness.core.graphs import Op
from harness.core.names import Depth
from harness.core.settings import Job
from harness.triage.blame import at_depth, needed_for
from harness.triage.fewest import fewest
from harness.triage.lab import Lab

_ENOUGH = 0.5  # of the marked ops; below that share, more names are a fair price for more compiled ops


@dataclass(frozen=True, eq=False)
class Place:
    """A module, or one line of a module's own."""

    path: tuple[str, ...]
    ops: list[Op]
    line: str = ""

    def __str__(self) -> str:
        return " in ".join(filter(None, [self.line, ".".join(self.path)]))

    @functools.cached_property
    def parts(self) -> list["Place"]:
        """The smallest first. Numbered layers that are alike are one, since what is wrong in one mostly is in all."""
        modules: dict[str, list[Op]] = defaultdict(list)
        lines: dict[str, list[Op]] = defaultdict(list)
        for op in [] if self.line else self.ops:
            if below := op.module.split(".")[len(self.path) :] if op.module else []:
                modules[below[0]].append(op)
            else:
                lines[op.line or op.traced_at or f"the op {op.name}"].append(op)
        kinds = {frozenset(op.line for op in ops) for ops in modules.values()}
        has_own_children = all(any(op.module.count(".") > len(self.path) for op in ops) for ops in modules.values())
        if len(modules) > 1 and len(kinds) == 1 and has_own_children and all(map(str.isdecimal, modules)):
            modules = {"*": [op for ops in modules.values() for op in ops]}
        parts = [Place((*self.path, name), ops) for name, ops in modules.items()]
        parts += [Place(self.path, ops, line) for line, ops in lines.items()]
        return sorted(parts, key=lambda each: len(each.ops))


def narrow(verdict: Verdict, job: Job, lab: Lab) -> Narrowing:
    if not verdict.findings:
        return Narrowing(holds=verdict.holds)
    if not _fails(verdict):
        return Narrowing(holds=False, why_not="it goes wrong in tracing, before any mark is read")
    everything = Place((), _marked_ops(verdict))
    needed: list[Place] = []
    last = verdict
    while _fails(last):  # again if a depth or a way of calling that the findings had cut off fails too
        depth = min(each.depth for each in last.findings if each.depth > Depth.TRACE)
        search = _Search(everything, at_depth(needed_for(last, job), depth), lab)
        if everything in needed or not search.holds_without([everything]):
            return Narrowing(holds=False, why_not="it fails with every mark taken off too")
        if needed and search.holds_without(needed):
            return Narrowing(
                holds=False, why_not="it fails only with Inductor's own build, which is too slow to search"
            )
        needed += search.refine(everything, needed)
        last = lab.examine(_without(needed, job))
    share = len(_marked_ops(last)) / max(1, len(everything.ops))
    why_not = "" if last.holds else last.undecided or "it still goes wrong in tracing, before any mark is read"
    return Narrowing(last.holds, [str(each) or "everything" for each in needed], round(share, 3), why_not)


class _Search:
    def __init__(self, everything: Place, job: Job, lab: Lab) -> None:
        self.everything, self.job = everything, job
        self._holds = functools.cache(lambda job: not _fails(lab.examine_quickly(job)))

    def holds_without(self, places: Sequence[Place]) -> bool:
        return self._holds(_without(places, self.job))

    def refine(self, place: Place, others: list[Place]) -> list[Place]:
        """It holds without this place and the others. Gives the parts of this one that will do, or else itself."""
        left = 1 - sum(len(each.ops) for each in (place, *others)) / len(self.everything.ops)
        parts = fewest(place.parts, lambda some: self.holds_without([*others, *some]), 1 if left >= _ENOUGH else None)
        if not parts or (len(place.parts) == 1 and parts[0].line and place.path):
            return [place]
        refined: list[Place] = []
        for at, part in enumerate(parts):
            refined += self.refine(part, [*others, *refined, *parts[at + 1 :]])
        return refined


def _without(places: Sequence[Place], job: Job) -> Job:
    return replace(job, unmarked=tuple(sorted({op.site for place in places for op in place.ops})))


def _fails(verdict: Verdict) -> bool:
    return any(each.depth > Depth.TRACE for each in verdict.findings)


def _marked_ops(verdict: Verdict) -> list[Op]:
    first = [graph for graph in verdict.graphs if not graph.call]
    return [op for graph in first for op in graph.ops if op.request and op.kind == "tensor"]
