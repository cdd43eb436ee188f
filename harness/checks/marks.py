"""Each op carries the annotations in force where it ran, and so do its backward ops and recomputed copies.

Eager ops and graph nodes are paired by name and by the bits that go in and out. An op that tracing
replaces by another formula has no pair, and is not judged.
"""

from collections import defaultdict
from collections.abc import Iterator

from harness.checks import Outcome, rule
from harness.core.errors import nearest
from harness.core.findings import Finding, Note
from harness.core.graphs import Marks
from harness.core.names import Depth
from harness.core.settings import COMPILE_KEY
from harness.core.traits import Trait, those_that_hold
from harness.oracle.annotations import probe_for_marks, show
from harness.oracle.compare import one_of_each
from harness.run.eager import SUM_OF_GRADIENTS, EagerOp
from harness.run.observation import Observation
from harness.run.recorder import GraphOp
from harness.run.tracer import Key

# Autograd and functionalization add and drop these at will.
_BOOKKEEPING = ("detach", "alias", "lift_fresh", "lift_fresh_copy")


KINDS = {
    "wrong": "A traced node has other annotations than the op that it stands for",
    "merged": "Identical ops with different annotations are merged",
    "untraced": "Annotated code silently runs in eager",
}


@rule(KINDS, rank=10)
def check(observed: Observation) -> Iterator[Outcome]:
    log = observed.eager_log
    keys = {key for op in log.ops for key in op.marks or ()}
    yield from _missing_marks(observed, keys)
    if observed.traced.failure:
        return
    keys.add(COMPILE_KEY)
    eager: dict[Key, list[EagerOp]] = defaultdict(list)
    for op in log.ops:
        # After a write, functionalization replays views in places where eager has none.
        if op.key.name not in _BOOKKEEPING and not (op.view and log.has_writes):
            eager[op.key].append(op)
    traced: dict[Key, list[GraphOp]] = defaultdict(list)
    for ran in observed.traced.log.ops:
        if ran.key in eager and ran.nodes:
            traced[ran.key].append(ran)
    findings = [each for key, nodes in traced.items() for each in _judge(observed, eager[key], nodes, keys)]
    findings += _draws(observed, keys)
    findings += _outside_graphs(observed)
    yield from one_of_each(findings)


def _judge(observed: Observation, twins: list[EagerOp], nodes: list[GraphOp], keys: set[str]) -> Iterator[Finding]:
    """`twins` and `nodes` all compute the same bits from the same bits."""
    carried = [_carried(observed, node, keys) for node in nodes]
    first_runs = [op for op in twins if not op.recomputed]
    if any(len(node.nodes) > 1 for node in nodes) and any(op.origin == SUM_OF_GRADIENTS for op in twins):
        return  # a sum inside a higher-order op's backward is part of that op
    allowed = [op.marks for op in first_runs]
    # If every op has its node, a further node is a recomputed copy, or another op that has these bits by chance.
    unserved = [op for op in first_runs if op.marks not in carried or len(first_runs) < len(twins)]
    for node, marks in zip(nodes, carried):
        if unserved and marks not in allowed and None not in allowed:
            yield _finding(observed, "wrong", unserved[0], node, marks, twins)
            return
    for op in first_runs:
        if op.backward and observed.settings.depth == Depth.TRACER:
            continue
        if op.reads_no_values:
            continue  # with no bits going in, unrelated ops pass for twins
        if observed.graph_breaks and not any(op.line in graph.lines for graph in observed.graphs):
            continue  # it ran in eager, which `_outside_graphs` judges
        # Tracing may drop a copy altogether, and then another copy of the same bits is no twin of it.
        if op.live and op.key.name != "clone" and op.marks is not None and op.marks not in carried:
            # Of several nodes with these bits, one in a body is the likeliest to have lost its marks.
            node, marks = max(zip(nodes, carried), key=lambda each: len(each[0].nodes))
            yield _finding(observed, "merged", op, node, marks, twins)
            return


def _draws(observed: Observation, keys: set[str]) -> Iterator[Finding]:
    """Tracing renames random ops, but their results are as good as a name."""
    for ran in observed.traced.log.ops:
        if ran.random and ran.nodes and observed.graphs[ran.graph].role == "forward":
            results = set(ran.key.results) - set(ran.key.inputs)
            makers = [op for op in observed.eager_log.ops if not op.backward and op.key.results[0] in results]
            marks = _carried(observed, ran, keys)
            if makers and all(op.marks not in (marks, None) for op in makers):
                finding = _finding(observed, "wrong", makers[0], ran, marks, makers)
                finding.message = f"The draw `{ran.key.name}` from {makers[0].line} carries other marks."
                yield finding


def _carried(observed: Observation, ran: GraphOp, keys: set[str]) -> Marks:
    """Torch adds keys of its own, so only those that the program uses count."""
    ops = observed.graphs[ran.graph].ops
    return {key: value for index in ran.nodes for key, value in ops[index].marks.items() if key in keys}


def _finding(
    observed: Observation, kind: str, op: EagerOp, node: GraphOp, marks: Marks, twins: list[EagerOp]
) -> Finding:
    ops = observed.graphs[node.graph].ops
    at_its_line = {str(each.marks) for each in observed.eager_log.ops if each.line == op.line and not each.backward}
    facts = {
        Trait.LINE_UNDER_SEVERAL_MARKS: len(node.nodes) > 1 and len(at_its_line) > 1,
        Trait.BACKWARD: op.backward,
        Trait.VIEW: op.view,
        Trait.CHECKPOINTED: op.checkpointed,
        Trait.RECOMPUTED: any(each.recomputed for each in twins),
        Trait.UNMARKED: not marks,
        Trait.NO_SEQ_NR: not ops[node.nodes[-1]].numbered,
        Trait.SUM_OF_GRADIENTS: op.origin == SUM_OF_GRADIENTS,
        Trait.MARKS_MISSING: marks.items() < (op.marks or {}).items(),
    }
    traits = [*(Trait.INSIDE.of(ops[index].target) for index in node.nodes[:-1]), *those_that_hold(facts)]
    what = f"`{op.key.name}` ({op.origin})" if op.origin else f"`{op.key.name}`"
    if op.line:
        what += f" from {op.line}"
    problem = "carries other marks" if kind == "wrong" else "was merged into a twin with other marks"
    return Finding(
        "marks",
        kind,
        Depth.TRACE,
        f"{what} {problem}.",
        show(op.marks or {}),
        show(marks),
        [(node.graph, node.nodes[-1])],
        traits,
        line=op.line,
        probe=probe_for_marks(observed, ops[node.nodes[-1]].target, op.marks or {}, marks.keys()),
    )


def _outside_graphs(observed: Observation) -> Iterator[Finding]:
    """A marked line that left no trace in any graph: Dynamo gave up on it and ran it in eager."""
    if not observed.graph_breaks and observed.graphs:
        return
    results = {bits for ran in observed.traced.log.ops for bits in ran.key.results}
    if observed.graphs and not results:
        return
    forward = [op for op in observed.eager_log.ops if not op.backward and not op.view]
    traced_lines = {op.line for op in forward if results.intersection(op.key.results)}
    traced_lines |= {line for graph in observed.graphs for line in graph.lines}
    for op in forward:
        if op.marks and op.live and op.key.inputs and op.line not in traced_lines:
            message = f"`{op.key.name}` from {op.line} is in no graph, so it carries no mark."
            reasons = dict.fromkeys(reason.strip().splitlines()[0] for reason in observed.graph_breaks)
            got = f"run in eager, after a graph break: {'; '.join(list(reasons)[:3])}" if reasons else "run in eager"
            probe = probe_for_marks(observed, None, op.marks, op.marks.keys())
            yield Finding("marks", "untraced", Depth.TRACE, message, show(op.marks), got, probe=probe)
            return


def _missing_marks(observed: Observation, keys: set[str]) -> Iterator[Note]:
    if COMPILE_KEY in keys or not observed.target.reads_marks:
        return
    yield Note("No op is marked for compiling." if keys else "The case has no marks at all.")
    for key in sorted(keys):
        if hint := nearest(key.lower(), [COMPILE_KEY]):
            yield Note(f"The key {key!r} compiles nothing.{hint}")
