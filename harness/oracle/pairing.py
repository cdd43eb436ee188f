"""Pairing the ops that a graph ran with those of the eager run."""

from harness.run.eager import EagerOp
from harness.run.observation import Observation
from harness.run.tracer import Key


def name_sources(observed: Observation) -> None:
    """Give each node the source line and module of the eager op that it pairs with."""
    twins: dict[Key, list[EagerOp]] = {}
    for each in reversed(observed.eager_log.ops):
        twins.setdefault(each.key, []).append(each)
    by_result = {op.key.results[0]: op for op in reversed(observed.eager_log.ops) if not op.view}
    for ran in observed.traced.log.ops:
        left = twins.get(ran.key, [])  # equal ops pair up in order
        source = left[-1] if left else by_result.get(ran.key.results[0])
        if len(left) > 1:
            left.pop()
        if ran.nodes and source:
            op = observed.graphs[ran.graph].ops[ran.nodes[-1]]
            op.line, op.module = source.line, source.module
