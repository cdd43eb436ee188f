"""Where in the user's code each node came from."""

from harness.oracle.origins import origins_of
from harness.run.eager.op import EagerOp
from harness.run.observation import Observation


def name_sources(observed: Observation) -> None:
    """Give each node the source line and module of the eager op that it stands for."""
    for logged in reversed(observed.logged):
        origins = origins_of(observed, logged)
        for place in origins.computing:
            node = origins.node(place)
            node.sums_gradients = origins.is_a_sum(place)
            for op in (origins.replayed_by(place) or origins.of(place))[:1]:
                node.line, node.module = op.line, op.module


def untraced_ops(observed: Observation) -> list[EagerOp]:
    """Those whose line left no trace in any graph: Dynamo gave up on it and ran it in eager."""
    if not observed.graph_breaks and observed.graphs:
        return []
    results = {bits for ran in observed.traced.log.ops for bits in ran.key.results}
    if observed.graphs and not results:
        return []
    forward = [op for op in observed.eager_log.ops if not op.backward and not op.view]
    traced_lines = {op.line for op in forward if results.intersection(op.key.results)}
    traced_lines |= {line for graph in observed.graphs for line in graph.lines}
    return [op for op in forward if op.live and op.key.inputs and op.line not in traced_lines]


def is_untraceable(observed: Observation, op: EagerOp) -> bool:
    """Dynamo leaves the very call that breaks a graph to eager. That is its design, if it goes on after the call."""
    return op.line in observed.breaking_lines and not gave_up_inside_a_mark(observed)


def gave_up_inside_a_mark(observed: Observation) -> bool:
    return any("annotate escaped" in reason for reason in observed.graph_breaks)
