"""Each marked op is in exactly one region, no unmarked op is in any, and no region is inside another.

The marks are those recorded before the pass, which `marks` holds to the eager run. Ops are followed twice:
by their nodes into the graphs that Inductor is given, and by their bits as the program runs.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch

from harness.checks import Outcome, rule
from harness.core.findings import Finding
from harness.core.graphs import Graph, Op
from harness.core.names import Depth, Part
from harness.core.recipe import Probe
from harness.core.settings import COMPILE_KEY
from harness.core.text import op_at, plural
from harness.oracle.compare import one_of_each
from harness.oracle.sources import is_untraceable
from harness.repro.regions import ReplacingInductor, UncompiledRegion, annotations_of, calls_in
from harness.repro.running import CompiledWith, Compiler, Run
from harness.run.compiled.graph_log import GraphOp
from harness.run.observation import Observation
from harness.run.same import first_difference
from harness.run.tracer import Key

KINDS = {
    "left outside": "An annotated op is not compiled",
    "unmarked inside": "An op with no annotation is compiled",
    "compiled twice": "An op is compiled into several regions",
    "nested": "A compiled region is compiled again inside another",
    "nothing compiled": "Annotations are lost, so nothing is compiled",
}
Sided = tuple[int, Key, bool]  # a graph, an op that it ran, and whether that was in a region


@rule(KINDS, rank=20, parts=[Part.TRACING, Part.COMPILER])
def check(observed: Observation) -> Iterator[Outcome]:
    if not observed.traced.failure:
        yield from _nothing_to_compile(observed)
    run = observed.partitioned
    if run is None:
        return
    findings: list[Finding] = []
    for number, graph in enumerate(observed.graphs):
        findings += _by_node(number, graph)
    if run.results and not first_difference(observed.traced.results[0].values(), run.results[0].values()):
        findings += _by_bits(observed)
    if not findings and run.results and not any(graph.regions for graph in observed.graphs):
        needed = [ran for ran in observed.traced.log.ops if _matters(observed, ran)]
        findings += [_left_outside(observed, ran) for ran in needed[:1]]
    yield from one_of_each(findings)


def _nothing_to_compile(observed: Observation) -> Iterator[Finding]:
    """No mark reached any graph. Where one did, the pass is told which op it left out."""
    if not observed.target.reads_marks or any(graph.regions for graph in observed.graphs):
        return
    if any(COMPILE_KEY in op.marks and op.kind == "tensor" for graph in observed.graphs for op in graph.ops):
        return
    for op in observed.eager_log.ops:
        if op.live and COMPILE_KEY in (op.marks or ()) and not is_untraceable(observed, op):
            message = f"The result depends on the marked `{op.key.name}` from {op.line}, but no graph has a marked op."
            expected, got, probe = "a region", "nothing to compile", Probe.of(assert_something_is_annotated)
            yield Finding("placement", "nothing compiled", Depth.TRACE, message, expected, got, probe=probe)
            return


def _matters(observed: Observation, ran: GraphOp) -> bool:
    """Whether this op is marked, and the result depends on it."""
    return _is_marked(observed, ran) and any(op.live and op.key == ran.key for op in observed.eager_log.ops)


def _is_marked(observed: Observation, ran: GraphOp) -> bool:
    return any(observed.graphs[ran.graph].ops[index].request for index in ran.nodes)


def _left_outside(observed: Observation, ran: GraphOp) -> Finding:
    graph = observed.graphs[ran.graph]
    problem = "is marked, but ran outside every region"
    return _finding("left outside", ran.graph, graph, graph.ops[ran.nodes[-1]], problem, 0, while_running=True)


def _by_node(number: int, graph: Graph) -> Iterator[Finding]:
    if any(region.nested for region in graph.regions):
        message, probe = "A region is inside another.", Probe.of(assert_no_region_calls_another, calls=graph.call + 1)
        yield Finding("placement", "nested", Depth.PARTITION, message, "no nesting", "nesting", probe=probe)
        return
    homes = Counter(index for region in graph.regions for index in region.ops)
    covered = _bodies_of_marked_ops(graph)
    for op in graph.ops:
        if op.kind != "tensor":
            continue
        if homes[op.index] and not op.request and op.body not in covered:
            yield _finding("unmarked inside", number, graph, op, "is not marked, but is in a region", homes[op.index])
        elif homes[op.index] > 1 and op.body not in covered:
            yield _finding("compiled twice", number, graph, op, "is in several regions", homes[op.index])
        elif op.request and op.index in graph.left_outside and not homes[op.index]:
            yield _finding("left outside", number, graph, op, "is marked, but is in no region", 0)


def _bodies_of_marked_ops(graph: Graph) -> set[str]:
    roots = tuple(
        f"{op.body}.{graph.ops[index].target}.".lstrip(".")
        for op in graph.ops
        if op.request
        for index in op.inputs
        if graph.ops[index].kind == "constant"
    )
    paths = {op.body for op in graph.ops if op.body}
    return {path for path in paths if f"{path}.".startswith(roots)}


def _by_bits(observed: Observation) -> Iterator[Finding]:
    plain = [ran for ran in observed.traced.log.ops if ran.nodes and not ran.random]
    marked = [_is_marked(observed, ran) for ran in plain]
    wanted = Counter((ran.graph, ran.key, inside) for ran, inside in zip(plain, marked))
    got = Counter((ran.graph, ran.key, ran.region is not None) for ran in observed.runs[Depth.PARTITION].log.ops)
    for ran, inside in zip(plain, marked):
        here, there = (ran.graph, ran.key, inside), (ran.graph, ran.key, not inside)
        # A pass may add copies and views of its own, which must not be taken for the program's.
        moved = got[here] < wanted[here] or not (ran.view or ran.key.name in ("clone", "_to_copy", "copy"))
        if moved and got[there] > wanted[there] and not _only_swapped_bits(observed, ran, wanted, got):
            if inside:
                yield _left_outside(observed, ran)
            else:
                graph, problem = observed.graphs[ran.graph], "is not marked, but ran in a region"
                yield _finding("unmarked inside", ran.graph, graph, graph.ops[ran.nodes[-1]], problem, 1)


def _only_swapped_bits(observed: Observation, ran: GraphOp, wanted: Counter[Sided], got: Counter[Sided]) -> bool:
    """Where a write has moved, two reads of its memory can get each other's bits, each on its own side."""
    ops = observed.graphs[ran.graph].ops
    written = {storage for op in ops for storage in op.writes}
    if written.isdisjoint(ops[ran.nodes[-1]].reads):
        return False

    def namesakes(counts: Counter[Sided]) -> list[bool]:
        everything = counts.elements()
        return sorted(inside for graph, key, inside in everything if (graph, key.name) == (ran.graph, ran.key.name))

    return namesakes(wanted) == namesakes(got)


def _finding(kind: str, number: int, graph: Graph, op: Op, problem: str, got: int, **options: bool) -> Finding:
    expected = 0 if kind == "unmarked inside" else 1
    place = {"graph": number, "body": op.body, "name": op.name, "calls": graph.call + 1}
    return Finding(
        "placement",
        kind,
        Depth.PARTITION,
        f"{op_at(op.target, op.line)} {problem}.",
        f"in {plural(expected, 'region')}",
        f"in {got}",
        [(number, op.index)],
        probe=Probe.of(assert_placed, number > 0, expected=expected, **place, **options),
    )


def assert_placed(
    compiled_with: CompiledWith,
    the_pass: Compiler,
    replacing_inductor: ReplacingInductor,
    graph: int,
    body: str,
    name: str,
    expected: int,
    calls: int,
    while_running: bool = False,
) -> None:
    """The node of this name, in this one of the graphs that the pass gets, is in `expected` regions."""
    graphs, made, called = [], [], []

    def tagging_pass(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
        graphs.append(gm)
        if len(graphs) == graph + 1:
            for node in gm.get_submodule(body).graph.nodes:  # type: ignore[union-attr]
                node.meta["tagged"] = node.name == name
        return the_pass(gm, example_inputs)

    class Region(UncompiledRegion):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            made.append(self)

        def __call__(self, *args: Any) -> Any:
            called.append(self)
            return self.gm(*args)

    with replacing_inductor(Region):
        compiled = compiled_with(tagging_pass)
        for seed in range(calls):
            compiled(seed)
    got = 0
    for region in set(called if while_running else made):
        got += any(node.meta.get("tagged") for node in calls_in(region.gm))
    assert got == expected, f"expected {name} in {expected} regions, got {got}"


def assert_no_region_calls_another(compiled: Run, replacing_inductor: ReplacingInductor, calls: int) -> None:
    def compile_region(gm: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> UncompiledRegion:
        for node in calls_in(gm):
            called = getattr(node.target, "__wrapped__", node.target)
            assert not isinstance(called, UncompiledRegion), f"expected only ops in a region, got {gm.code}"
        return UncompiledRegion(gm)

    with replacing_inductor(compile_region):
        for seed in range(calls):
            compiled(seed)


def assert_something_is_annotated(compiled_with: CompiledWith) -> None:
    found: list[dict[str, Any]] = []

    def record(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
        found.extend(annotations_of(node) for node in calls_in(gm) if isinstance(node.target, torch._ops.OperatorBase))
        return gm

    compiled_with(record)(0)
    assert any("compile_with_inductor" in each for each in found), f"expected an annotated op, got {found}"
