"""Writes to inputs and buffers, aliasing between results, and the random state afterwards match eager."""

from collections.abc import Iterator

from harness.checks.compare import baselines, compare, draws_differ
from harness.records import Finding
from harness.run.observe import Observation
from harness.run.same import identical


def check(seen: Observation) -> Iterator[Finding]:
    yield from compare(seen, "effects", lambda result: result.written)
    for depth, before, result in baselines(seen):
        if before.aliases != result.aliases:
            expected, got = (_groups(each.aliases) for each in (before, result))
            yield Finding("effects", "aliasing", depth, "Other results share memory.", expected, got)
        if depth == "inductor" and draws_differ(seen):
            continue
        if not all(map(identical, before.random_state, result.random_state)):
            message = "The random state afterwards differs."
            yield Finding("effects", "random state", depth, message, "eager's state", "another state")


def _groups(aliases: list[list[str]]) -> str:
    return "; ".join(" and ".join(names) for names in aliases) or "none shared"
