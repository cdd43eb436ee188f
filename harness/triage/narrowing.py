"""The fewest modules or lines to leave unmarked, so that a case holds."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from harness.core.findings import Narrowing, Verdict
from harness.core.graphs import Op
from harness.core.names import Depth, Way
from harness.core.settings import Job
from harness.triage.blame import at_depth
from harness.triage.fewest import fewest
from harness.triage.lab import Lab


def narrow(verdict: Verdict, job: Job, lab: Lab) -> Narrowing:
    """The marks are taken off the graphs just before the pass, and the result is checked in full."""
    if not verdict.findings:
        return Narrowing(holds=verdict.holds)
    if all(each.depth == Depth.TRACE for each in verdict.findings):
        return Narrowing(holds=False, why_not="it goes wrong in tracing, before any mark is read")
    places = _places_in(verdict)

    def job_without(names: Sequence[str]) -> Job:
        return replace(job, unmarked=tuple(sorted({op.site for name in names for op in places[name]})))

    @functools.cache
    def holds_without(ways: tuple[Way, ...], earlier: tuple[str, ...], more: tuple[str, ...]) -> bool:
        attempt = at_depth(job_without([*earlier, *more]), verdict.settings.depth)
        return not _fails(lab.examine_quickly(replace(attempt, ways=ways)))

    needed: list[str] = []
    last = verdict
    while _fails(last):  # again if another way of calling, which the findings had cut off, fails too
        others = [name for name in places if name not in needed]
        if not (more := fewest(others, functools.partial(holds_without, last.ways, tuple(needed)))):
            return Narrowing(holds=False, why_not="it fails with every mark taken off too")
        needed += more
        last = lab.examine(job_without(needed))
    share = _compiled_ops(last) / max(1, _compiled_ops(verdict))
    why_not = "" if last.holds else last.undecided or "it still goes wrong in tracing, before any mark is read"
    return Narrowing(last.holds, needed, round(share, 3), why_not)


def _fails(verdict: Verdict) -> bool:
    return any(each.depth > Depth.TRACE for each in verdict.findings)


def _marked_ops(verdict: Verdict) -> list[Op]:
    return [op for graph in verdict.graphs if not graph.call for op in graph.ops if op.request]


def _compiled_ops(verdict: Verdict) -> int:
    return sum(op.kind == "tensor" for op in _marked_ops(verdict))


def _places_in(verdict: Verdict) -> dict[str, list[Op]]:
    """The smallest first. Numbered layers count as one, since what is wrong in one is mostly wrong in all."""
    marked = [op for op in _marked_ops(verdict) if op.kind == "tensor"]
    patterns = {op.module: re.sub(r"(?<=\.)\d+(?=\.)", "*", op.module) for op in marked}
    parents = {each.rpartition(".")[0] for each in patterns.values()}
    places = defaultdict(list)
    for op in marked:
        module, line = patterns[op.module], op.line or op.traced_at or f"the op {op.name}"
        is_a_leaf = module and not any(each == module or each.startswith(f"{module}.") for each in parents)
        lines_of_its_own = {each.line for each in marked if each.module == op.module}
        is_whole = is_a_leaf and (len(lines_of_its_own) == 1 or len(patterns) > 2)
        places[module if is_whole else f"{line} in {module}" if module else line].append(op)
    return dict(sorted(places.items(), key=lambda each: len(each[1])))
