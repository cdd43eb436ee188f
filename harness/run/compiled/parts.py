"""A pipeline's run as one Observation for each part of it, so that a rule judges a pass as it would the only one."""

from dataclasses import replace

from harness.core.names import Depth, Part
from harness.run.observation import Observation


def parts_of(whole: Observation) -> list[Observation]:
    """In each part after the first, the run at depth `trace` is that of the graphs which the part was given."""
    if not whole.rewrites:
        return [whole]

    def at(depth: Depth) -> Observation:
        return replace(whole, settings=replace(whole.settings, depth=depth))

    graphs, before = whole.rewrites[0].graphs_before, whole.traced
    parts = [replace(at(Depth.TRACE), parts={Part.TRACING}, graphs=graphs, runs={Depth.TRACE: before})]
    for count, rewrite in enumerate(whole.rewrites, 1):
        runs = {Depth.TRACE: before, Depth.PARTITION: rewrite.run}
        part = replace(at(Depth.PARTITION), parts={Part.A_PASS}, graphs=rewrite.graphs, runs=runs)
        parts.append(replace(part, rewrites=whole.rewrites[:count], exact=rewrite.exact))
        before = rewrite.run
    if Depth.PARTITION in whole.runs:
        parts.append(replace(whole, parts={Part.COMPILER}, runs={**whole.runs, Depth.TRACE: before}))
    return parts
