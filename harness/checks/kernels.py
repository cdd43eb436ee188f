"""Counts the Triton kernels that the interpreter ran. One that it cannot run is nobody's bug, and does not hold."""

from collections.abc import Iterator

from harness.checks import Outcome, rule
from harness.core.findings import Judged, Skipped
from harness.core.names import Depth, Part
from harness.run.observation import Observation


@rule({}, parts=[Part.COMPILER])
def check(observed: Observation) -> Iterator[Outcome]:
    if not (observed.settings.interprets_kernels and (Depth.INDUCTOR in observed.runs or observed.not_interpreted)):
        return
    count = sum(region.code.count("@triton_heuristics.") for graph in observed.graphs for region in graph.regions)
    if observed.not_interpreted:
        yield Judged("kernels", 0, max(count, 1))
        yield Skipped("kernels", f"skipped, because Triton's interpreter cannot run one: {observed.not_interpreted}")
    else:
        yield Judged("kernels", count, count)
