"""A nested compile region is compiled with its own options, in a mark too, and once however often it is called."""

from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch._inductor.graph import GraphLowering

from harness.checks import Outcome, rule
from harness.core.findings import Finding, Skipped
from harness.core.graphs import Graph, Op
from harness.core.names import Depth, Part
from harness.core.recipe import Probe
from harness.core.traits import Trait
from harness.oracle.compare import one_of_each
from harness.repro.regions import ReplacingInductor, UncompiledRegion
from harness.repro.running import Run
from harness.run.observation import Observation

KINDS = {
    "options": "A nested compile region is compiled without its own options",
    "compiled again": "A reused nested compile region is compiled more than once",
}


@rule(KINDS, rank=33, parts=[Part.COMPILER])
def check(observed: Observation) -> Iterator[Outcome]:
    if observed.partitioned is None:
        return
    findings: list[Finding] = []
    for number, graph in enumerate(observed.graphs):
        for call in (op for op in graph.ops if op.target == "invoke_subgraph"):
            body = f"{call.body}.{graph.ops[call.inputs[0]].target}".lstrip(".")
            if observed.target.reads_marks:
                own = {call.index}
            else:  # the sibling pass compiles a body, so a region that holds the call is the body of another call
                own = {op.index for op in graph.ops if op.body == body and op.kind == "tensor"}
            regions = [at for at, region in enumerate(graph.regions) if own.intersection(region.ops)]
            if not observed.target.reads_marks and len(regions) > 1:
                findings.append(_compiled_again(number, graph, call, len(regions)))
            for outcome in (each for at in regions for each in _options(observed, number, call, at)):
                if isinstance(outcome, Finding):
                    findings.append(outcome)
                else:
                    yield outcome
    yield from one_of_each(findings)


def _compiled_again(number: int, graph: Graph, call: Op, count: int) -> Finding:
    message = f"One body of a nested compile region in the {graph.role} is compiled {count} times."
    finding = Finding("nested", "compiled again", Depth.PARTITION, message, "once", str(count), [(number, call.index)])
    finding.probe = Probe.of(assert_compiled_once, calls=graph.call + 1)
    return finding


def _options(observed: Observation, number: int, call: Op, at: int) -> Iterator[Finding | Skipped]:
    """In a mark it is Inductor that must apply them, as it comes to that part of the region."""
    graph, in_a_mark = observed.graphs[number], observed.target.reads_marks
    region = graph.regions[at]
    if call.own_configs and in_a_mark and not region.nested_lowered_with:
        yield Skipped("nested", "options inside a mark are judged only where Inductor lowers the region.")
        return
    for name, value in call.own_configs:
        seen = region.nested_lowered_with[name] if in_a_mark else [region.nested_configs[name]]
        if value not in seen:
            message = f"A nested compile region in the {graph.role} is compiled without its own options."
            depth = Depth.INDUCTOR if in_a_mark else Depth.PARTITION
            finding = Finding("nested", "options", depth, message, f"{name} = {value}", f"{name} = {seen[0]}")
            finding.ops, finding.traits = [(number, call.index)], [Trait.BACKWARD] if graph.role == "backward" else []
            probe: Any = assert_nested_lowered_with if in_a_mark else assert_compiled_with
            finding.probe = Probe.of(probe, graph.role != "forward", name=name, value=value, calls=graph.call + 1)
            yield finding


def assert_compiled_once(compiled: Run, replacing_inductor: ReplacingInductor, calls: int) -> None:
    bodies = []

    def compile_region(gm: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> UncompiledRegion:
        bodies.append(gm.code)
        return UncompiledRegion(gm)

    with replacing_inductor(compile_region):
        for seed in range(calls):
            compiled(seed)
    assert len(set(bodies)) == len(bodies), f"expected each body to be compiled once, got {bodies}"


def assert_compiled_with(
    compiled: Run, replacing_inductor: ReplacingInductor, name: str, value: str, calls: int
) -> None:
    found = []

    def compile_region(gm: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> UncompiledRegion:
        found.append(repr(getattr(torch._inductor.config, name)))
        return UncompiledRegion(gm)

    with replacing_inductor(compile_region):
        for seed in range(calls):
            compiled(seed)
    assert found[-1] == value, f"expected the last region to be compiled with {name}={value}, got {found}"


def assert_nested_lowered_with(compiled: Run, name: str, value: str, calls: int) -> None:
    found, lower = [], GraphLowering.run

    def recording_run(graph: GraphLowering, *args: Any) -> Any:
        found.append(repr(getattr(torch._inductor.config, name)))
        return lower(graph, *args)

    with mock.patch.object(GraphLowering, "run", recording_run), torch._inductor.utils.fresh_cache():
        for seed in range(calls):
            compiled(seed)
    assert value in found, f"expected a graph to be lowered with {name}={value}, got {found}"
