from typing import Any
from unittest import mock

import torch
from torch._inductor import pattern_matcher

from harness.known.patches.patching import Patch


def pattern_drops_marks() -> Patch:
    """All the nodes that a pattern puts in an op's place get that op's annotations."""
    original = pattern_matcher.ReplacementPatternEntry.replace_with_graph

    def replace(match: Any, graph: torch.fx.Graph, *args: Any, **kwargs: Any) -> None:
        before, annotations = set(graph.nodes), match.output_node().meta.get("custom")
        original(match, graph, *args, **kwargs)
        for node in set(graph.nodes) - before if annotations else ():
            node.meta.setdefault("custom", dict(annotations))

    return mock.patch.object(pattern_matcher.ReplacementPatternEntry, "replace_with_graph", staticmethod(replace))
