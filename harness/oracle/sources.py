"""Where in the user's code each node came from."""

from collections.abc import Sequence

from harness.core.graphs import Graph
from harness.oracle.pairing import Pairing
from harness.run.eager.op import SUM_OF_GRADIENTS, EagerOp
from harness.run.observation import Observation


def name_sources(pairing: Pairing, graphs: Sequence[Graph]) -> None:
    """Give each node the source line and module of the eager op that it stands for."""
    sources = {}
    for twins in pairing.twins:
        for at, ran in enumerate(twins.traced):  # equal ops pair up in order
            sources[ran] = twins.eager[min(at, len(twins.eager) - 1)]
    for ran in pairing.ops:
        source = sources.get(ran)
        if source is None and (others := pairing.origin(ran).others):
            source = others[-1]
        if source:
            op = graphs[ran.graph].ops[ran.nodes[-1]]
            op.line, op.module = source.line, source.module
            op.sums_gradients = source.origin == SUM_OF_GRADIENTS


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
