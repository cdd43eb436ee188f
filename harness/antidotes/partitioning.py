"""Antidotes for AOTAutograd and its partitioners."""

import copy
import operator
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch._functorch import partitioners
from torch._functorch._aot_autograd import autograd_cache, graph_capture, graph_compile
from torch._functorch._aot_autograd import utils as aot_utils
from torch._subclasses.functional_tensor import FunctionalTensorMode, PythonFunctionalizeAPI
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from harness.antidotes.patching import Patch, around, together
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


def cse_twin() -> Patch:
    """CSE merges only ops with equal annotations."""
    return telling_apart(lambda node: repr(annotations_of(node)))


def cse_joins_checkpoints() -> Patch:
    """CSE merges only ops of one checkpointed block."""
    return telling_apart(lambda node: repr(node.meta.get("ac_graph_id")))


def cse_aliases_outputs() -> Patch:
    """CSE spares an op with several results if one of them is an output."""

    def storages(nodes: list[Node]) -> set[int]:
        values = tree_leaves([node.meta.get("val") for node in nodes])
        return {id(each.untyped_storage()) for each in values if torch.is_tensor(each) and each.layout == torch.strided}

    def label_of(node: Node) -> str:
        several = isinstance(node.meta.get("val"), tuple | list)
        return node.name if several and storages([node]) & storages(node.graph.output_node().all_input_nodes) else ""

    return telling_apart(label_of)


def is_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def dropout_inside() -> Patch:
    """The forward's random ops are dropped from the backward, where nothing reads them."""

    def must_stay(node: Node) -> bool:
        return node.is_impure(impure_random=node.meta.get("partitioner_tag") == "is_backward")

    def extract(original: Any, *args: Any, **kwargs: Any) -> Any:
        forward, backward = original(*args, **kwargs)
        if any(map(is_random, backward.graph.nodes)):
            backward.graph.eliminate_dead_code(must_stay)
            backward.recompile()
        return forward, backward

    return around(partitioners, "_extract_fwd_bwd_modules", extract)


def memory_budget_draws_again() -> Patch:
    """What a random op gives is saved, whatever the budget."""

    def choose(original: Any, graph: torch.fx.Graph, node_info: Any, *args: Any, **kwargs: Any) -> list[Node]:
        saved = list(original(graph, node_info, *args, **kwargs))
        for node in filter(is_random, node_info.required_fw_nodes):
            if not partitioners.must_recompute(node):
                items = [user for user in node.users if user.target is operator.getitem]
                saved += [each for each in items or [node] if each not in saved and torch.is_tensor(each.meta["val"])]
        return saved

    return around(partitioners, "choose_saved_values_set", choose)


def checkpointed_draw_unmarked() -> Patch:
    """The ops that save and replay a draw's random state get that draw's annotations."""

    def functionalize(
        original: Any, joint: GraphModule, forward: GraphModule, backward: GraphModule, *args: Any
    ) -> Any:
        before = {node: annotations_of(node) for gm in (forward, backward) for node in gm.graph.nodes}
        graphs = original(joint, forward, backward, *args)
        for gm in graphs:
            replaced = [node for node in before if node.graph is gm.graph and node._erased]
            wrappers = [node for node in gm.graph.nodes if node not in before and node.name.startswith("run_")]
            for old, new in zip(replaced, wrappers):
                for node in (new, *(user for user in new.users if user.target is operator.getitem)):
                    node.meta["custom"] = dict(before[old])
        return graphs

    draw = torch._prims.rng_prims.run_and_save_rng_state

    def draw_functionally(mode: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
        """A region is traced again, and torch has no rule for this op there."""
        tensors: Any = PythonFunctionalizeAPI(mode)
        with tensors.redispatch_to_next():
            return tensors.wrap_tensors(draw(op, *tensors.unwrap_tensors(args), **tensors.unwrap_tensors(kwargs)))

    return together(
        around(partitioners, "functionalize_rng_ops", functionalize),
        mock.patch.dict(draw.python_key_table, {FunctionalTensorMode: draw_functionally}),
    )


def replayed_draw_has_no_value() -> Patch:
    """The op that replays a draw gets that draw's fake value."""

    def functionalize(
        original: Any, joint: GraphModule, forward: GraphModule, backward: GraphModule, *args: Any
    ) -> Any:
        values = {node: node.meta.get("val") for node in backward.graph.nodes}
        graphs = original(joint, forward, backward, *args)
        replaced = [node for node in values if node._erased]
        replays = [node for node in backward.graph.nodes if node.name.startswith("run_with_rng_state")]
        for old, new in zip(replaced, replays):
            new.meta["val"] = values[old]
        return graphs

    return around(partitioners, "functionalize_rng_ops", functionalize)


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


def backward_view_after_write() -> Patch:
    """A replayed view with no `seq_nr`, or that passes for a sum, gets the annotations of the first one."""
    return marking_replayed_views(lambda node: "seq_nr" not in node.meta or "is_gradient_acc" in node.meta)


def scattered_gradient_unmarked() -> Patch:
    """A replayed view that is not tagged as the backward's gets the annotations of the first one."""
    return marking_replayed_views(lambda node: "partitioner_tag" not in node.meta)


def subgraph_backward_takes_other_marks() -> Patch:
    """Each graph looks `seq_nr` up among its own forward ops only."""

    def copy_annotations(original: Any, gm: GraphModule, everywhere: dict[Any, Node]) -> None:
        own: dict[Any, Node] = {}
        aot_utils._collect_fwd_nodes_from_subgraph(gm, own)
        original(gm, own)

    return around(aot_utils, "_copy_metadata_to_bw_nodes_in_subgraph", copy_annotations)


def float_of_a_size_unmarked() -> Patch:
    """The nodes that take an op's place get its annotations, and its checkpoint's tags."""

    def tensorify(original: Any, gm: GraphModule) -> None:
        settled = set(gm.graph.nodes)

        def replace(replace_uses: Any, old: Node, new: Node, *args: Any, **kwargs: Any) -> Any:
            carried = {key: old.meta[key] for key in ("custom", "recompute", "ac_graph_id") if key in old.meta}
            pending = [new]
            while pending:
                node = pending.pop()
                if node not in settled:
                    settled.add(node)
                    node.meta.update({key: copy.copy(each) for key, each in carried.items()})
                    pending += node.all_input_nodes
            return replace_uses(old, new, *args, **kwargs)

        with around(Node, "replace_all_uses_with", replace):
            original(gm)

    return around(graph_compile, "_apply_tensorify_python_scalars", tensorify)


def cache_ignores_marks() -> Patch:
    """The annotations are part of AOTAutograd's cache key."""

    def describe(original: Any, details: Any, gm: GraphModule, *args: Any) -> None:
        original(details, gm, *args)
        details.annotations = [repr(annotations_of(node)) for node in calls_in(gm)]

    return around(autograd_cache.AOTAutogradCacheDetails, "__init__", describe)


def masked_fill_loses_strides() -> Patch:
    """The functional result is copied into the layout of the tensor that was written."""
    original = FunctionalTensorMode.__torch_dispatch__
    aten = torch.ops.aten

    def dispatch(mode: Any, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_strided_fill = op is aten.masked_fill_.Scalar and not torch._prims_common.is_contiguous_or_false(args[0])
        if not is_strided_fill:
            return original(mode, op, types, args, kwargs)
        filled = original(mode, aten.masked_fill.Scalar, types, args, kwargs)
        return original(mode, aten.copy_.default, types, (args[0], filled), {})

    return mock.patch.object(FunctionalTensorMode, "__torch_dispatch__", dispatch)
