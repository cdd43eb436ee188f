"""Each op carries the annotations in force where it ran, and so do its backward ops and recomputed copies.

Eager ops and graph nodes are paired by name and by the bits that go in and out. An op that tracing
replaces by another formula has no pair, and is not judged.
"""

from collections import defaultdict
from collections.abc import Iterator

from harness.checks.compare import note, one_of_each
from harness.errors import nearest
from harness.records import Finding, Marks
from harness.run.eager import SUM_OF_GRADIENTS, EagerOp
from harness.run.observe import Observation
from harness.run.recorder import GraphOp
from harness.run.tracer import Key
from harness.settings import COMPILE_KEY, TRACER_ONLY

# Autograd and functionalization add and drop these at will.
_BOOKKEEPING = ("detach", "alias", "lift_fresh", "lift_fresh_copy")


def check(seen: Observation) -> Iterator[Finding]:
    log = seen.eager_log
    keys = {key for op in log.ops for key in op.marks or ()}
    _note_missing_marks(seen, keys)
    if seen.runs["trace"].failure:
        return
    keys.add(COMPILE_KEY)
    eager: dict[Key, list[EagerOp]] = defaultdict(list)
    for op in log.ops:
        # After a write, functionalization replays views in places where eager has none.
        if op.key.name not in _BOOKKEEPING and not (op.view and log.has_writes):
            eager[op.key].append(op)
    traced: dict[Key, list[GraphOp]] = defaultdict(list)
    for ran in seen.runs["trace"].log.ops:
        if ran.key in eager and ran.nodes:
            traced[ran.key].append(ran)
    findings = [each for key, nodes in traced.items() for each in _judge(seen, eager[key], nodes, keys)]
    findings += _draws(seen, keys)
    findings += _outside_graphs(seen)
    yield from one_of_each(findings)


def _judge(seen: Observation, twins: list[EagerOp], nodes: list[GraphOp], keys: set[str]) -> Iterator[Finding]:
    """`twins` and `nodes` all compute the same bits from the same bits."""
    carried = [_carried(seen, node, keys) for node in nodes]
    first_runs = [op for op in twins if not op.recomputed]
    if any(len(node.nodes) > 1 for node in nodes) and any(op.origin == SUM_OF_GRADIENTS for op in twins):
        return  # a sum inside a higher-order op's backward is part of that op
    allowed = [op.marks for op in first_runs]
    # If every op has its node, a further node is a recomputed copy, or another op that has these bits by chance.
    unserved = [op for op in first_runs if op.marks not in carried or len(first_runs) < len(twins)]
    for node, marks in zip(nodes, carried):
        if unserved and marks not in allowed and None not in allowed:
            yield _finding(seen, "wrong", unserved[0], node, marks, twins)
            return
    for op in first_runs:
        if op.backward and seen.settings.depth == TRACER_ONLY:
            continue
        if op.reads_no_values:
            continue  # with no bits going in, unrelated ops pass for twins
        if seen.graph_breaks and not any(op.line in graph.lines for graph in seen.graphs):
            continue  # it ran in eager, which `_outside_graphs` judges
        # Tracing may drop a copy altogether, and then another copy of the same bits is no twin of it.
        if op.live and op.key.name != "clone" and op.marks is not None and op.marks not in carried:
            # Of several nodes with these bits, one in a body is the likeliest to have lost its marks.
            node, marks = max(zip(nodes, carried), key=lambda each: len(each[0].nodes))
            yield _finding(seen, "merged", op, node, marks, twins)
            return


def _draws(seen: Observation, keys: set[str]) -> Iterator[Finding]:
    """Tracing renames random ops, but their results are as good as a name."""
    for ran in seen.runs["trace"].log.ops:
        if ran.random and ran.nodes and seen.graphs[ran.graph].role == "forward":
            results = set(ran.key.results) - set(ran.key.inputs)
            makers = [op for op in seen.eager_log.ops if not op.backward and op.key.results[0] in results]
            marks = _carried(seen, ran, keys)
            if makers and all(op.marks not in (marks, None) for op in makers):
                finding = _finding(seen, "wrong", makers[0], ran, marks, makers)
                finding.message = f"The draw `{ran.key.name}` from {makers[0].line} carries other marks."
                yield finding


def _carried(seen: Observation, ran: GraphOp, keys: set[str]) -> Marks:
    """Torch adds keys of its own, so only those that the program uses count."""
    ops = seen.graphs[ran.graph].ops
    return {key: value for index in ran.nodes for key, value in ops[index].marks.items() if key in keys}


def _finding(seen: Observation, kind: str, op: EagerOp, node: GraphOp, marks: Marks, twins: list[EagerOp]) -> Finding:
    ops = seen.graphs[node.graph].ops
    traits = [f"in {ops[index].target}" for index in node.nodes[:-1]]
    at_its_line = (each for each in seen.eager_log.ops if each.line == op.line and not each.backward)
    traits += ["line runs under several marks"] * (
        len(node.nodes) > 1 and len({str(each.marks) for each in at_its_line}) > 1
    )
    traits += ["backward"] * op.backward + ["view"] * op.view + ["checkpointed"] * op.checkpointed
    traits += ["recomputed"] * any(each.recomputed for each in twins) + ["unmarked"] * (not marks)
    traits += ["no seq_nr"] * (not ops[node.nodes[-1]].numbered) + ["sum of gradients"] * (
        op.origin == SUM_OF_GRADIENTS
    )
    traits += ["marks missing"] * (marks.items() < (op.marks or {}).items())
    what = f"`{op.key.name}`" + (f" ({op.origin})" if op.origin else "") + (f" from {op.line}" if op.line else "")
    problem = "carries other marks" if kind == "wrong" else "was merged into a twin with other marks"
    return Finding(
        "marks",
        kind,
        "trace",
        f"{what} {problem}.",
        show(op.marks or {}),
        show(marks),
        [(node.graph, node.nodes[-1])],
        traits,
        {"op": ops[node.nodes[-1]].target, "marks": op.marks, "line": op.line},
    )


def _outside_graphs(seen: Observation) -> Iterator[Finding]:
    """A marked line that left no trace in any graph: Dynamo gave up on it and ran it in eager."""
    if not seen.graph_breaks and seen.graphs:
        return
    results = {bits for ran in seen.runs["trace"].log.ops for bits in ran.key.results}
    if seen.graphs and not results:
        return
    forward = [op for op in seen.eager_log.ops if not op.backward and not op.view]
    traced_lines = {op.line for op in forward if results.intersection(op.key.results)}
    traced_lines |= {line for graph in seen.graphs for line in graph.lines}
    for op in forward:
        if op.marks and op.live and op.key.inputs and op.line not in traced_lines:
            message = f"`{op.key.name}` from {op.line} is in no graph, so it carries no mark."
            details = {"op": op.key.name, "marks": op.marks}
            reasons = dict.fromkeys(reason.strip().splitlines()[0] for reason in seen.graph_breaks)
            got = "run in eager" + f", after a graph break: {'; '.join(list(reasons)[:3])}" * bool(reasons)
            yield Finding("marks", "untraced", "trace", message, show(op.marks), got, details=details)
            return


def _note_missing_marks(seen: Observation, keys: set[str]) -> None:
    if COMPILE_KEY in keys or seen.settings.marking == "subgraph":
        return
    note(seen, "No op is marked for compiling." if keys else "The case has no marks at all.")
    for key in sorted(keys):
        if hint := nearest(key.lower(), [COMPILE_KEY]):
            note(seen, f"The key {key!r} compiles nothing.{hint}")


def show(marks: Marks) -> str:
    return "{" + ", ".join(f"{key!r}: {value}" for key, value in sorted(marks.items())) + "}" if marks else "no marks"
