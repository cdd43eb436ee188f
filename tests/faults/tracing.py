"""Faults in carrying marks into the graphs."""

import sys
from typing import Any

import torch._functorch._aot_autograd.graph_capture
from torch._dynamo import guards
from torch._functorch import partitioners
from torch.fx import GraphModule
from torch.utils.checkpoint import CheckpointPolicy

from tests.faults.planting import KEY, around, in_torch, is_marked, mark, unmark


def _after_marking_the_backward(edit: Any) -> None:
    owner: Any = sys.modules["torch._functorch._aot_autograd.graph_capture"]
    copy_marks = owner.copy_fwd_metadata_to_bw_nodes

    def faulty(joint: GraphModule) -> None:
        copy_marks(joint)
        for node in joint.graph.nodes:
            if node.op == "call_function":
                edit(node, node.meta.get("partitioner_tag") == "is_backward")

    owner.copy_fwd_metadata_to_bw_nodes = faulty


@in_torch("marks", stage="autograd")
def leaves_the_backward_unmarked() -> None:
    def edit(node: Any, backward: bool) -> None:
        if backward and is_marked(node):
            unmark(node)

    _after_marking_the_backward(edit)


@in_torch("marks", stage="autograd")
def marks_sums_of_gradients() -> None:
    def edit(node: Any, backward: bool) -> None:
        if node.meta.get("is_gradient_acc") and all(map(is_marked, node.all_input_nodes)):
            mark(node, node.all_input_nodes[0].meta["custom"][KEY])

    _after_marking_the_backward(edit)


@in_torch("marks", stage="autograd")
def copies_only_the_compile_key_to_the_backward() -> None:
    def edit(node: Any, backward: bool) -> None:
        if backward and node.meta.get("custom"):
            node.meta["custom"] = {key: value for key, value in node.meta["custom"].items() if key in (KEY, "call_id")}

    _after_marking_the_backward(edit)


@in_torch("marks", stage="trace")
def lets_the_outer_mark_win() -> None:
    from torch._dynamo.variables.ctx_manager import FxTracebackAnnotateVariable

    variable: Any = FxTracebackAnnotateVariable
    enter = variable.enter

    def faulty(self: Any, *args: Any) -> Any:
        outer = dict(torch.fx.traceback.get_current_meta().get("custom", {}))
        result = enter(self, *args)
        torch.fx.traceback.get_current_meta()["custom"].update(outer)
        return result

    variable.enter = faulty


@in_torch("promises", stage="autograd")
def shares_marks_with_the_backward() -> None:
    first: dict[Any, Any] = {}

    def edit(node: Any, backward: bool) -> None:
        if is_marked(node) and not node.meta.get("is_gradient_acc"):
            shared = first.setdefault((node.graph, node.meta.get("seq_nr")), node.meta["custom"])
            if backward and shared == node.meta["custom"]:
                node.meta["custom"] = shared

    _after_marking_the_backward(edit)


def _taking_one_policy_for_another(said: CheckpointPolicy, taken_for: CheckpointPolicy) -> None:
    @around(partitioners, "cleanup_recompute_tags")
    def _(stock, joint, *args, **kwargs):
        for node in joint.graph.nodes:
            if "ac_graph_id" in node.meta and node.meta.get("recompute") == said:
                node.meta["recompute"] = taken_for
        return stock(joint, *args, **kwargs)


@in_torch("saved", stage="autograd")
def recomputes_what_must_be_saved() -> None:
    _taking_one_policy_for_another(CheckpointPolicy.MUST_SAVE, CheckpointPolicy.MUST_RECOMPUTE)


@in_torch("saved", stage="autograd")
def saves_what_must_be_recomputed() -> None:
    _taking_one_policy_for_another(CheckpointPolicy.MUST_RECOMPUTE, CheckpointPolicy.MUST_SAVE)


@in_torch("repeat", stage="trace")
def a_guard_never_passes_again() -> None:
    @around(guards.CheckFunctionManager, "__init__")
    def _(stock, manager, *args, **kwargs):
        stock(manager, *args, **kwargs)
        manager.guard_manager.root.add_lambda_guard(lambda _: False, ["never"], None)
