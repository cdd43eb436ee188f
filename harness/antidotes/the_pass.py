"""Antidotes for `regional_inductor` and the partitioner that it calls."""

import copy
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
from torch.fx.passes import regional_inductor_invoke_subgraph as sibling
from torch.fx.passes.infra import partitioner
from torch.fx.passes.utils import fuser_utils

from harness.antidotes.patching import Patch, around
from harness.repro.regions import annotations_of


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


def configs_of(node: Node) -> str:
    value = node.meta["custom"]["compile_with_inductor"]
    return repr(sorted(value.get("inductor_configs", {}).items())) if isinstance(value, dict) else "[]"


def crossed_region_ids() -> Patch:
    """Each id is partitioned in the graph as the ids before have left it."""
    return around(regional._RegionScooper, "scoop_regions", lambda scoop, gm: scoop_in_rounds(scoop, gm, id_of))


def two_configs() -> Patch:
    """Ops with different configs are partitioned apart. A `getitem` cannot leave its op, so it gets that op's."""

    def scoop(original: Any, gm: GraphModule) -> GraphModule:
        for item in gm.graph.find_nodes(op="call_function", target=operator.getitem):
            pair = item, item.all_input_nodes[0]
            if all(map(regional._needs_inductor_compile, pair)) and configs_of(pair[0]) != configs_of(pair[1]):
                item.meta["custom"] = dict(annotations_of(pair[1]))
        return scoop_in_rounds(original, gm, configs_of)

    return around(regional._RegionScooper, "scoop_regions", scoop)


def configs_from_input() -> Patch:
    """A region's placeholders lose the annotations of the ops that feed them."""

    def compile_regions(original: Any, gm: GraphModule, prefix: str) -> GraphModule:
        for name, region in gm.named_children():
            if name.startswith(prefix):
                for node in region.graph.find_nodes(op="placeholder"):  # type: ignore[union-attr,operator]
                    node.meta = {key: value for key, value in node.meta.items() if key != "custom"}
        return original(gm, prefix)

    return around(regional, "_compile_submod", compile_regions)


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


def mutation_between_marks() -> Patch:
    """No op is moved across a write in place."""
    return keeping_order(writes, of_all_ops=True)


def draws_reordered() -> Patch:
    """No random op is moved across another."""
    return keeping_order(draws, of_all_ops=False)


def effects_reordered() -> Patch:
    """No op with some other effect is moved across another."""
    return keeping_order(lambda node: node.is_impure() and not (writes(node) or draws(node)), of_all_ops=False)


def cond_branch_marked() -> Patch:
    """A body keeps the plain calling convention, unless `invoke_subgraph` calls it."""

    def compile_all(original: Any, gm: GraphModule) -> GraphModule:
        result = original(gm)
        for node in gm.graph.find_nodes(op="get_attr"):
            body = getattr(gm, node.target)
            plain = all(user.target is not torch.ops.higher_order.invoke_subgraph for user in node.users)
            if plain and isinstance(body, GraphModule) and getattr(body, "_boxed_call", False):
                body.graph.set_codegen(torch.fx.graph.CodeGen())
                body.recompile()
        return result

    return around(regional._RegionCompiler, "recursively_compile_regions", compile_all)


def subgraph_marked_and_unmarked() -> Patch:
    """A marked call gets its own copy of a body that an unmarked call uses too."""

    def scoop(original: Any, gm: GraphModule, *args: Any) -> GraphModule:
        attributes = gm.graph.find_nodes(op="get_attr")
        unmarked = {node.target for node in attributes if not regional._needs_inductor_compile(node)}
        for node in filter(regional._needs_inductor_compile, attributes):
            body = getattr(gm, node.target)
            if node.target in unmarked and isinstance(body, GraphModule):
                node.target += "_marked"
                gm.add_module(node.target, GraphModule(body, copy.deepcopy(body.graph)))
        return original(gm, *args)

    return around(regional._RegionScooper, "recursively_scoop_regions", scoop)


def nested_config_in_region() -> Patch:
    """A region is compiled with the options of the nested compile regions in it, for lack of a finer way."""

    def compile_region(original: Any, region: GraphModule, *args: Any, **kwargs: Any) -> Any:
        patches: dict[str, Any] = {}
        for node in region.graph.find_nodes(op="call_function", target=torch.ops.higher_order.invoke_subgraph):
            options = annotations_of(node).get("nested_region_config")
            side = "bw_compiler" if node.meta.get("partitioner_tag") == "is_backward" else "fw_compiler"
            patches.update(getattr(getattr(options, side, None), "keywords", {}).get("inductor_config_patches") or {})
        with torch._inductor.config.patch(patches):
            return original(region, *args, **kwargs)

    return around(torch._inductor, "standalone_compile", compile_region)


def sibling_pass_inference_options() -> Patch:
    """A call that no partitioner has tagged counts as a forward's."""

    def compile_body(original: Any, gm: GraphModule, body: str, calls: list[Node]) -> GraphModule:
        for node in calls:
            node.meta.setdefault("partitioner_tag", "is_forward")
        return original(gm, body, calls)

    return around(sibling, "_compile_submod", compile_body)


def chunks_share_a_mark() -> Patch:
    """Before a mark starts, each partition that is done with 64 KiB is fused, so that no later op joins it."""
    done: set[str] = set()  # values that no later op reads

    def frees_much(nodes: Any) -> bool:
        touched = {each for node in nodes for each in (node, *node.all_input_nodes) if each.op != "placeholder"}
        freed = [each.meta.get("val") for each in touched if each.name in done]
        sizes = [each.numel() * each.element_size() for each in freed if isinstance(each, torch.Tensor)]
        return sum(size if isinstance(size, int) else size.node.hint or 0 for size in sizes) >= 64 * 1024

    def propose(original: Any, self: Any) -> Any:
        return [each for each in original(self) if frees_much(each.nodes)]

    def mark_of(node: Node) -> Any:
        return [node.meta["custom"]["compile_with_inductor"]] if regional._needs_inductor_compile(node) else None

    def scoop(original: Any, gm: GraphModule) -> GraphModule:
        nodes = list(gm.graph.nodes)
        stretches = [(mark, {node.name for node in run}) for mark, run in itertools.groupby(nodes, mark_of)]
        later = {node.name for node in nodes}
        waiting: set[str] = set()
        for mark, names in stretches:
            done.clear()
            done.update(node.name for node in gm.graph.nodes if later.isdisjoint(each.name for each in node.users))
            if mark and frees_much([node for node in gm.graph.nodes if node.name in waiting]):
                with around(partitioner.CapabilityBasedPartitioner, "propose_partitions", propose):
                    scoop_only(original, gm, waiting)
                waiting &= {node.name for node in gm.graph.nodes}
            later -= names
            if mark:
                waiting |= names
        scoop_only(original, gm, waiting)
        return gm

    return around(regional._RegionScooper, "scoop_regions", scoop)
