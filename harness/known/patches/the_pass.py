"""What the antidotes for `regional_inductor` share."""

import heapq
import itertools
import operator
import re
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch.fx import GraphModule, Node
from torch.fx.passes import regional_inductor as regional
from torch.fx.passes.infra import partitioner
from torch.fx.passes.utils import fuser_utils

from harness.known.patches.patching import Patch, around


def scoop_in_rounds(scoop: Any, gm: GraphModule, key: Callable[[Node], Any]) -> GraphModule:
    """One group of annotated nodes at a time, so that each sees the regions before it as single nodes."""
    groups: dict[Any, set[str]] = {}  # by name, because fusing copies the nodes
    for node in filter(regional._needs_inductor_compile, gm.graph.nodes):
        groups.setdefault(key(node), set()).add(node.name)
    if len(groups) < 2:
        return scoop(gm)
    for group in groups.values():
        scoop_only(scoop, gm, group)
    return gm


def scoop_only(scoop: Any, gm: GraphModule, group: set[str]) -> None:
    with mock.patch.object(regional, "_needs_inductor_compile", lambda node: node.name in group):
        scoop(gm)
    for node in gm.graph.find_nodes(op="call_module"):  # the next round would use the same names
        if re.fullmatch(r"__marked_inductor_submod\d+", node.target):
            names = (f"{node.target}_{number}" for number in itertools.count())
            name = next(each for each in names if not hasattr(gm, each))
            gm.add_module(name, gm._modules.pop(node.target))
            node.target = name


def id_of(node: Node) -> Any:
    value = node.meta["custom"]["compile_with_inductor"]
    has_ids = isinstance(value, dict) and torch.__version__ >= "2.12"
    return value.get("inductor_region", Ellipsis) if has_ids else Ellipsis


def make_contiguous(graph: torch.fx.Graph, partitions: list[Any]) -> None:
    """Put each partition's nodes side by side, so that fusing them moves nothing. The order changes little."""
    nodes = list(graph.nodes)
    unit = {node: position for position, node in enumerate(nodes)}
    for partition in partitions:
        unit.update(dict.fromkeys(partition.nodes, min(map(unit.__getitem__, partition.nodes))))
    members: dict[int, list[Node]] = {}
    waits_for: dict[int, set[int]] = {}
    for node in nodes[:-1]:
        members.setdefault(unit[node], []).append(node)
        waits_for.setdefault(unit[node], set()).update({unit[each] for each in node.all_input_nodes} - {unit[node]})
    ready = sorted(each for each, sources in waits_for.items() if not sources)
    while ready:
        done = heapq.heappop(ready)
        for node in members[done]:
            nodes[-1].prepend(node)
        for user in {unit[user] for node in members[done] for user in node.users if user.op != "output"} - {done}:
            waits_for[user].remove(done)
            if not waits_for[user]:
                heapq.heappush(ready, user)


def keeping_order(has_effect: Callable[[Node], bool], of_all_ops: bool) -> Patch:
    """While partitions are proposed, these nodes have edges to each other or, with `of_all_ops`, to every op."""

    def is_effect(gm: Any, node: Node) -> bool:
        if node.op == "call_module":
            region = gm.get_submodule(node.target)
            return any(is_effect(region, each) for each in region.graph.nodes)
        return node.op == "call_function" and has_effect(node)

    def scoop(original: Any, gm: GraphModule) -> GraphModule:
        affected = any(is_effect(gm, node) for node in gm.graph.nodes)
        return scoop_in_rounds(original, gm, id_of) if affected else original(gm)

    def propose(original: Any, self: Any) -> Any:
        gm = self.graph_module
        calls = [node for node in gm.graph.nodes if node.op.startswith("call")]
        effects = {node for node in calls if is_effect(gm, node)}
        if not effects:
            return original(self)
        kwargs = {node: node.kwargs for node in calls}
        last_effect: list[Node] = []
        since: list[Node] = []
        for node in calls:
            # An op with several results must have no users but their `getitem`s, so those stand in for it.
            results = [user for user in node.users if user.target is operator.getitem] or [node]
            if node.target is operator.getitem:
                continue
            if node in effects:
                node.kwargs = {**node.kwargs, f"after {len(node.kwargs)}": (*last_effect, *since)}
                last_effect, since = results, []
            elif of_all_ops:
                node.kwargs = {**node.kwargs, f"after {len(node.kwargs)}": tuple(last_effect)}
                since += results
        try:
            self.dependency_viewer = partitioner._DependencyViewer(gm)
            partitions = original(self)
            make_contiguous(gm.graph, partitions)
        finally:
            for node in calls:
                node.kwargs = kwargs[node]
        return partitions

    def scoop_in_order(original: Any, gm: GraphModule) -> GraphModule:
        with (
            around(partitioner.CapabilityBasedPartitioner, "propose_partitions", propose),
            mock.patch.object(fuser_utils, "topo_sort", sorted),  # torch 2.11 sorts a region breadth-first
        ):
            return scoop(original, gm)

    return around(regional._RegionScooper, "scoop_regions", scoop_in_order)


def writes(node: Node) -> bool:
    # Batch norm writes to its running statistics, though its schema does not say so.
    if node.target is torch.ops.aten.native_batch_norm.default:
        return True
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def draws(node: Node) -> bool:
    tags = getattr(node.target, "tags", ())
    return torch.Tag.nondeterministic_seeded in tags or node.target is torch._prims.rng_prims.run_and_save_rng_state
