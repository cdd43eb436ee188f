"""Which ops of the graph before a pass each op after it comes from. It goes by nodes and values, not by metadata."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from harness.core.graphs import Graph, Op
from harness.oracle.nearness import Nearness
from harness.run.compiled.graph_log import RunLog
from harness.run.observation import Rewrite


def originals_in(rewrite: Rewrite) -> list[dict[int, list[Op]]]:
    """For each graph, by op: itself if it survived, else what it is a copy of, else what it may have replaced.

    An op that a pass has only added has none.
    """
    twins = _twins(rewrite.log_before, rewrite.log)
    return [
        _originals(before, after, twins[number])
        for number, (before, after) in enumerate(zip(rewrite.graphs_before, rewrite.graphs))
    ]


def _twins(before: RunLog, after: RunLog) -> dict[int, dict[int, list[int]]]:
    """By graph and op, the earlier ops of the same name that read and give the same values, or nearly."""
    near = Nearness(before.samples, after.samples)
    makers = defaultdict(list)
    for ran in before.ops:
        if ran.nodes:
            makers[ran.graph, ran.key.name, ran.key.results[0]].append(ran)
    twins: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for ran in after.ops:
        for bits in near.eager_values(ran.key.results[0]) if ran.nodes else ():
            for twin in makers[ran.graph, ran.key.name, bits]:
                if all(theirs in near.eager_values(ours) for theirs, ours in zip(twin.key.inputs, ran.key.inputs)):
                    for node, its_twin in zip(ran.nodes, twin.nodes):
                        twins[ran.graph][node].append(its_twin)
    return twins


def _originals(before: Graph, after: Graph, twins: dict[int, list[int]]) -> dict[int, list[Op]]:
    matched = _ends_of(before, after)
    for op in after.ops:
        if op.was is not None:
            matched[op.index] = [op.was]
        elif alike := [index for index in twins.get(op.index, ()) if before.ops[index].target == op.target]:
            matched[op.index] = list(dict.fromkeys(alike))
    left = {index for indices in matched.values() for index in indices}
    users = defaultdict(list)
    for op in after.ops:
        for source in op.inputs:
            users[source].append(op.index)

    def gone_before(index: int) -> list[int]:
        return [source for source in before.ops[index].inputs if source not in left]

    originals = {}
    for op in after.ops:
        found: Iterable[int] = matched.get(op.index, ())
        if not found:  # it stands for the ops that are gone from before the next op that is still there
            downstream = _reached([op.index], lambda index: [] if index in matched else users[index])
            readers = [earlier for index in downstream for earlier in matched.get(index, ())]
            found = sorted(_reached(readers, gone_before))
        originals[op.index] = [before.ops[index] for index in found if before.ops[index].kind == op.kind]
    return originals


def _ends_of(before: Graph, after: Graph) -> dict[int, list[int]]:
    """A pass that builds a new graph keeps the order of its inputs, and its output."""

    def ends(graph: Graph) -> list[int]:
        return [op.index for op in graph.ops if op.kind in ("input", "output") and not op.body]

    return {new: [old] for old, new in zip(ends(before), ends(after))}


def _reached(starts: list[int], following: Callable[[int], list[int]]) -> set[int]:
    reached: set[int] = set()
    pending = list(starts)
    while pending:
        new = set(following(pending.pop())) - reached
        reached |= new
        pending += new
    return reached


def carry_sources(rewrite: Rewrite) -> None:
    """Give each op the source line and module of its original."""
    for graph, originals in zip(rewrite.graphs, originals_in(rewrite)):
        for op in graph.ops:
            if originals[op.index]:
                op.line, op.module = originals[op.index][-1].line, originals[op.index][-1].module
