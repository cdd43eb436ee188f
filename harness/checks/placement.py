"""Each marked op is in exactly one region, no unmarked op is in any, and no region is inside another.

The marks are those recorded before the pass, which `marks` holds to the eager run. Ops are followed twice:
by their nodes into the graphs that Inductor is given, and by their bits as the program runs.
"""

from collections import Counter
from collections.abc import Iterator

from harness.checks.compare import one_of_each
from harness.records import Finding, Graph, Op
from harness.run.observe import Observation
from harness.run.recorder import GraphOp
from harness.run.same import first_difference
from harness.settings import COMPILE_KEY


def check(seen: Observation) -> Iterator[Finding]:
    if not seen.runs["trace"].failure:
        yield from _nothing_to_compile(seen)
    run = seen.runs.get("partition")
    if run is None or (run.failure and run.failure.compiling):
        return
    findings: list[Finding] = []
    for number, graph in enumerate(seen.graphs):
        findings += _by_node(number, graph)
    if run.results and not first_difference(seen.runs["trace"].results[0].values(), run.results[0].values()):
        findings += _by_bits(seen)
    if not findings and run.results and not any(graph.regions for graph in seen.graphs):
        findings += [_left_outside(seen, ran) for ran in seen.runs["trace"].log.ops if _matters(seen, ran)][:1]
    yield from one_of_each(findings)


def _nothing_to_compile(seen: Observation) -> Iterator[Finding]:
    """No mark reached any graph. Where one did, the pass is told which op it left out."""
    if seen.settings.marking == "subgraph" or any(graph.regions for graph in seen.graphs):
        return
    if any(op.request and op.kind == "tensor" for graph in seen.graphs for op in graph.ops):
        return
    for op in seen.eager_log.ops:
        if op.live and COMPILE_KEY in (op.marks or ()):
            message = f"The result depends on the marked `{op.key.name}` from {op.line}, but no graph has a marked op."
            yield Finding("placement", "nothing compiled", "trace", message, "a region", "nothing to compile")
            return


def _matters(seen: Observation, ran: GraphOp) -> bool:
    """Whether this op is marked, and the result depends on it."""
    marked = any(seen.graphs[ran.graph].ops[index].request for index in ran.nodes)
    return marked and any(op.live and op.key == ran.key for op in seen.eager_log.ops)


def _left_outside(seen: Observation, ran: GraphOp) -> Finding:
    op = seen.graphs[ran.graph].ops[ran.nodes[-1]]
    finding = _finding("left outside", ran.graph, op, "is marked, but ran outside every region", 1, 0)
    finding.details["while_running"] = True
    return finding


def _by_node(number: int, graph: Graph) -> Iterator[Finding]:
    if any(region.nested for region in graph.regions):
        yield Finding("placement", "nested", "partition", "A region is inside another.", "no nesting", "nesting")
        return
    homes = Counter(index for region in graph.regions for index in region.ops)
    covered = _bodies_of_marked_ops(graph)
    for op in graph.ops:
        if op.kind != "tensor":
            continue
        if homes[op.index] and not op.request and op.body not in covered:
            yield _finding("unmarked inside", number, op, "is not marked, but is in a region", 0, homes[op.index])
        elif homes[op.index] > 1 and op.body not in covered:
            yield _finding("compiled twice", number, op, "is in several regions", 1, homes[op.index])
        elif op.request and op.index in graph.left_outside and not homes[op.index]:
            yield _finding("left outside", number, op, "is marked, but is in no region", 1, 0)


def _bodies_of_marked_ops(graph: Graph) -> set[str]:
    roots = tuple(
        f"{op.body}.{graph.ops[index].target}".lstrip(".")
        for op in graph.ops
        if op.request
        for index in op.inputs
        if graph.ops[index].kind == "constant"
    )
    paths = {op.body for op in graph.ops if op.body}
    return {path for path in paths if any(path == root or path.startswith(f"{root}.") for root in roots)}


def _by_bits(seen: Observation) -> Iterator[Finding]:
    plain = [ran for ran in seen.runs["trace"].log.ops if ran.nodes and not ran.random]
    marked = [any(seen.graphs[ran.graph].ops[index].request for index in ran.nodes) for ran in plain]
    wanted = Counter((ran.graph, ran.key, inside) for ran, inside in zip(plain, marked))
    got = Counter((ran.graph, ran.key, ran.region is not None) for ran in seen.runs["partition"].log.ops)
    for ran, inside in zip(plain, marked):
        here, there = (ran.graph, ran.key, inside), (ran.graph, ran.key, not inside)
        # A pass may add copies and views of its own, which must not be taken for the program's.
        moved = got[here] < wanted[here] or not (ran.view or ran.key.name in ("clone", "_to_copy", "copy"))
        if moved and got[there] > wanted[there]:
            op = seen.graphs[ran.graph].ops[ran.nodes[-1]]
            if inside:
                yield _left_outside(seen, ran)
            else:
                yield _finding("unmarked inside", ran.graph, op, "is not marked, but ran in a region", 0, 1)


def _finding(kind: str, graph: int, op: Op, problem: str, expected: int, got: int) -> Finding:
    return Finding(
        "placement",
        kind,
        "partition",
        f"`{op.target}`{f' from {op.line}' if op.line else ''} {problem}.",
        f"in {expected} region{'s' * (expected != 1)}",
        f"in {got}",
        [(graph, op.index)],
        details={"op": op.target},
    )
