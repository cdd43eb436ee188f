"""What a mark promises beyond the call of Inductor.

Its configs are in force while the region is lowered, no config is left changed, and the generated code is what runs.
A pass can write to one op's marks without changing another's.
"""

import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch._inductor.graph import GraphLowering

from harness.checks import Outcome, rule
from harness.core.findings import Finding, Skipped
from harness.core.graphs import Graph, Region
from harness.core.names import Depth
from harness.core.recipe import Probe
from harness.oracle.compare import one_of_each
from harness.repro.regions import annotations_of, calls_in, is_generated
from harness.repro.running import CompiledWith, Run
from harness.run.observation import Observation

KINDS = {
    "configs at lowering": "`inductor_configs` are not in force while the region is lowered",
    "config left changed": "Compiling a region leaves a global config changed",
    "shared annotations": "Different nodes share one `meta['custom']` dict",
    "not generated": "A compiled region runs its FX graph, and not the generated code",
}


@rule(KINDS, rank=35)
def check(observed: Observation) -> Iterator[Outcome]:
    findings: list[Finding] = []
    for number, graph in enumerate(observed.graphs):
        findings += _configs_left_changed(graph)
        findings += _shared_annotations(number, graph)
        for region in graph.regions:
            findings += _of_region(number, graph, region)
            if Depth.INDUCTOR in observed.runs and region.configs and region.lowered_with is None:
                yield Skipped("promises", "configs were not seen at lowering, because Inductor's cache had the region.")
    yield from one_of_each(findings)


def _configs_left_changed(graph: Graph) -> Iterator[Finding]:
    for change in graph.configs_left_changed:
        depth = Depth.INDUCTOR if change.by_inductor else Depth.PARTITION
        message = f"{change.name} is left changed after the {graph.role} is compiled."
        probe = Probe.of(assert_config_stays, name=change.name, calls=graph.call + 1)
        yield Finding("promises", "config left changed", depth, message, change.before, change.after, probe=probe)


def _shared_annotations(number: int, graph: Graph) -> Iterator[Finding]:
    for op in graph.ops:
        if op.shares_marks_with:
            message = (
                f"A pass that writes to the marks of `{op.target}` would change those of `{op.shares_marks_with}`."
            )
            finding = Finding("promises", "shared annotations", Depth.TRACE, message, "a dict each", "one dict")
            finding.ops = [(number, op.index)]
            finding.probe = Probe.of(assert_own_annotations, ops=[op.target, op.shares_marks_with])
            yield finding


def _of_region(number: int, graph: Graph, region: Region) -> Iterator[Finding]:
    ops = [(number, index) for index in region.ops]
    for name, value in (region.lowered_with or {}).items():
        if value != region.configs[name] and region.configs[name] != graph.default_configs[name]:
            message = f"A region of the {graph.role} is lowered with other configs than it was compiled with."
            expected, got = f"{name} = {region.configs[name]}", f"{name} = {value}"
            probe = Probe.of(assert_lowered_with, name=name, value=region.configs[name], calls=graph.call + 1)
            yield Finding("promises", "configs at lowering", Depth.INDUCTOR, message, expected, got, ops, probe=probe)
    if region.interpreted:
        message = f"A region of the {graph.role} is compiled, but runs op by op."
        probe = Probe.of(assert_generated_code_runs, calls=graph.call + 1)
        yield Finding("promises", "not generated", Depth.INDUCTOR, message, "Inductor's code", "ops", ops, probe=probe)


def assert_own_annotations(compiled_with: CompiledWith, ops: list[str]) -> None:
    nodes: list[torch.fx.Node] = []

    def record(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
        nodes.extend(node for node in calls_in(gm) if annotations_of(node))
        return gm

    def dicts_of(op: str) -> set[int]:
        return {id(annotations_of(node)) for node in nodes if str(node.target).split(".")[-2:-1] == [op]}

    compiled_with(record)(0)
    assert not dicts_of(ops[0]) & dicts_of(ops[1]), f"expected {ops} to have a dict each, got one for both"


def assert_config_stays(compiled: Run, name: str, calls: int) -> None:
    module, _, key = name.partition(".config.")
    config = sys.modules[f"{module}.config"]
    expected = getattr(config, key)
    for seed in range(calls):
        compiled(seed)
    assert getattr(config, key) == expected, f"expected {name} to stay {expected}, got {getattr(config, key)}"


def assert_lowered_with(compiled: Run, name: str, value: str, calls: int) -> None:
    found, codegen = [], GraphLowering.codegen

    def recording_codegen(graph: GraphLowering) -> Any:
        found.append(repr(getattr(torch._inductor.config, name)))
        return codegen(graph)

    with mock.patch.object(GraphLowering, "codegen", recording_codegen), torch._inductor.utils.fresh_cache():
        for seed in range(calls):
            compiled(seed)
    assert value in found, f"expected a region to be lowered with {name}={value}, got {found}"


def assert_generated_code_runs(compiled: Run, calls: int) -> None:
    regions, generated = [], []

    def on_call(frame: Any, event: str, argument: Any) -> None:
        if frame.f_code.co_name == "__call__" and frame.f_code.co_filename.endswith("standalone_compile.py"):
            regions.append(frame)
        elif is_generated(frame):
            generated.append(frame)

    for seed in range(calls):
        compiled(seed)
    sys.settrace(on_call)
    compiled(calls - 1)
    sys.settrace(None)
    assert len(generated) >= max(1, len(regions)), f"expected generated code in each region, got {len(generated)} calls"
