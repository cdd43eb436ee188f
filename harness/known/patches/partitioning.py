"""What the antidotes for AOTAutograd and its partitioners share."""

from collections.abc import Callable
from typing import Any

import torch
from torch._functorch import partitioners
from torch._functorch._aot_autograd import graph_capture
from torch.fx import GraphModule, Node

from harness.known.patches.patching import Patch, around
from harness.repro.regions import annotations_of, calls_in


def telling_apart(label_of: Callable[[Node], Any]) -> Patch:
    """CSE compares keyword arguments, so for its duration each call has its label as one."""

    def cse(original: Any, graph: torch.fx.Graph, **options: Any) -> torch.fx.Graph:
        key = f"label {id(label_of)}"
        for node in graph.nodes:
            if node.op == "call_function":
                node.update_kwarg(key, label_of(node))
        result = original(graph, **options)
        for node in (*graph.nodes, *result.nodes):
            node.kwargs = {name: value for name, value in node.kwargs.items() if name != key}
        return result

    return around(partitioners, "fx_graph_cse", cse)


def is_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def marking_replayed_views(is_replayed: Callable[[Node], bool]) -> Patch:
    """A view that is made again at the end of the backward gets the annotations of the first one."""

    def copy_annotations(original: Any, joint: GraphModule) -> None:
        original(joint)
        first: dict[Any, Node] = {}
        for node in calls_in(joint):
            if getattr(node.target, "is_view", False) and node.meta.get("partitioner_tag") != "is_forward":
                key = node.graph, node.target, repr(node.args[1:]), str(node.meta.get("val"))
                if not is_replayed(node):
                    first[key] = node
                elif key in first and annotations_of(first[key]):
                    node.meta["custom"] = dict(annotations_of(first[key]))

    return around(graph_capture, "copy_fwd_metadata_to_bw_nodes", copy_annotations)
