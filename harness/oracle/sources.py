"""Where in the user's code each node came from."""

from collections.abc import Sequence

from harness.core.graphs import Graph
from harness.oracle.pairing import Pairing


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
