"""A region holds one id and is compiled with its ops' own configs. Two regions stay apart only for a reason.

No pair may be left that could merge, so wherever only one count is possible, that count is enforced.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from harness.checks import Outcome, rule
from harness.core.findings import Finding
from harness.core.graphs import Graph, Region, Request
from harness.core.names import Depth, Part
from harness.core.recipe import Probe
from harness.core.separation import Separation
from harness.core.traits import Trait, those_that_hold
from harness.oracle.compare import one_of_each
from harness.repro.regions import ReplacingInductor, UncompiledRegion, options_in, remembering_options
from harness.repro.running import CompiledWith, Compiler
from harness.run.observation import Observation

KINDS = {
    "mixed ids": "Ops with different `inductor_region` ids share a region",
    "configs": "An op is compiled with other `inductor_configs` than its annotation gives",
    "split": "Annotated ops that could be one region are compiled apart",
}


@rule(KINDS, rank=30, parts=[Part.COMPILER])
def check(observed: Observation) -> Iterator[Outcome]:
    if observed.partitioned is None or not observed.target.reads_marks:
        return
    findings: list[Finding] = []
    for number, graph in enumerate(observed.graphs):
        if graph.regions:
            findings += _judge(number, graph)
    yield from one_of_each(findings)


def _judge(number: int, graph: Graph) -> Iterator[Finding]:
    separation = Separation(graph)
    shown = {region: at for at, region in enumerate(graph.regions_in_order())}

    def finding(kind: str, message: str, expected: object, got: object, *regions: int) -> Finding:
        ops = [(number, index) for region in regions for index in graph.regions[region].ops]
        return Finding("regions", kind, Depth.PARTITION, message, str(expected), str(got), ops)

    def probe(function: Callable[..., None], **arguments: Any) -> Probe:
        return Probe.of(function, backward=number > 0, calls=graph.call + 1, **arguments)

    for at, (region, requests) in enumerate(zip(graph.regions, separation.requests)):
        name = f"Region {shown[at]} of the {graph.role}"
        ids = sorted({request.region_id or "no id" for request in requests})
        if len(ids) > 1:
            found = finding("mixed ids", f"{name} holds several ids.", "one id", " and ".join(ids), at)
            found.probe = probe(assert_one_id_in_each_region)
            yield found
            continue
        for request in requests:
            wanted = {**graph.default_configs, **dict(request.configs)}
            if wrong := [key for key in sorted(wanted) if region.configs[key] != wanted[key]]:
                op = next(op for op in separation.members[at] if op.request == request)
                expected, got = (f"{wrong[0]} = {each[wrong[0]]}" for each in (wanted, region.configs))
                found = finding("configs", f"{name} compiles `{op.target}` with other configs.", expected, got, at)
                found.ops = [(number, each.index) for each in separation.members[at] if each.request == request]
                found.traits += _source_of_configs(graph, region)
                found.probe = probe(assert_own_configs, name=wrong[0])
                yield found
                break
    if _overlap(graph):
        return  # `placement` reports that, and paths between overlapping regions mean nothing
    for first, second in separation.candidates():
        if separation.reason(first, second) is None:
            earlier, later = sorted((shown[first], shown[second]))
            message = f"Regions {earlier} and {later} of the {graph.role} stay apart for no reason."
            count = len(graph.regions)
            found = finding("split", message, f"at most {count - 1} regions", f"{count} regions", first, second)
            found.probe = probe(assert_region_count, graph=number, at_most=count - 1)
            yield found
            return


def _source_of_configs(graph: Graph, region: Region) -> list[str]:
    """Whose configs a region got instead."""
    ops = [graph.ops[index] for index in region.ops]
    read = [graph.ops[index] for op in ops for index in op.inputs if index not in region.ops]

    def gives_these_configs(request: Request | None) -> bool:
        return bool(
            request and request.configs and {**graph.default_configs, **dict(request.configs)} == region.configs
        )

    return those_that_hold(
        {
            Trait.MIXED_CONFIGS: any(gives_these_configs(op.request) for op in ops),
            Trait.CONFIGS_OF_AN_INPUT: any(gives_these_configs(op.request or op.made_by) for op in read),
        }
    )


def _overlap(graph: Graph) -> bool:
    placed = [index for region in graph.regions for index in region.ops if graph.ops[index].kind != "constant"]
    return len(set(placed)) < len(placed)


def assert_one_id_in_each_region(
    compiled_with: CompiledWith, the_pass: Compiler, replacing_inductor: ReplacingInductor, calls: int
) -> None:
    def compile_region(gm: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> UncompiledRegion:
        ids = {options.get("inductor_region", "no id") for options in options_in(gm)}
        assert len(ids) <= 1, f"expected one id in a region, got {ids}"
        return UncompiledRegion(gm)

    with replacing_inductor(compile_region):
        compiled = compiled_with(remembering_options(the_pass))
        for seed in range(calls):
            compiled(seed)


def assert_own_configs(
    compiled_with: CompiledWith, the_pass: Compiler, replacing_inductor: ReplacingInductor, name: str, calls: int
) -> None:
    usual = getattr(torch._inductor.config, name)

    def compile_region(gm: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> UncompiledRegion:
        patches = (kwargs.get("options") or {}).get("config_patches") or {}
        got = patches.get(name, getattr(torch._inductor.config, name))
        for options in options_in(gm):
            expected = options.get("inductor_configs", {}).get(name, usual)
            assert got == expected, f"expected {name}={expected}, got {got}"
        return UncompiledRegion(gm)

    with replacing_inductor(compile_region):
        compiled = compiled_with(remembering_options(the_pass))
        for seed in range(calls):
            compiled(seed)


def assert_region_count(
    compiled_with: CompiledWith,
    the_pass: Compiler,
    replacing_inductor: ReplacingInductor,
    graph: int,
    at_most: int,
    calls: int,
) -> None:
    counts = []

    def counting_pass(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
        counts.append(0)
        return the_pass(gm, example_inputs)

    def compile_region(gm: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> UncompiledRegion:
        counts[-1] += 1
        return UncompiledRegion(gm)

    with replacing_inductor(compile_region):
        compiled = compiled_with(counting_pass)
        for seed in range(calls):
            compiled(seed)
    assert counts[graph] <= at_most, f"expected at most {at_most} regions, got {counts[graph]}"
