import importlib
from typing import Any
from unittest import mock

import torch
from torch._functorch._aot_autograd import utils as aot_utils
from torch._functorch._aot_autograd.logging_utils import setup_stacktrace_preservation_hooks
from torch._higher_order_ops.scan import ScanAutogradImpl
from torch._higher_order_ops.utils import _maybe_run_with_interpreter
from torch.fx import GraphModule

from harness.known.patches.patching import Patch, around, together, with_meta
from harness.repro.regions import annotations_of, calls_in


def _is_the_joint(gm: GraphModule) -> bool:
    return any(node.name.startswith("primals") for node in gm.graph.find_nodes(op="placeholder"))


def cond_branch_marked_training() -> Patch:
    """A body is traced again node by node, which carries its annotations over, and its backward gets them too."""

    def create_backward(original: Any, body: Any, *args: Any, **kwargs: Any) -> Any:
        def forward(*inputs: Any) -> Any:
            with with_meta(in_grad_fn=0):  # or each node would get the number of the op round it
                results = _maybe_run_with_interpreter(body)(*inputs)
            outputs = [each for each in torch.utils._pytree.tree_leaves(results) if torch.is_tensor(each)]
            setup_stacktrace_preservation_hooks([each.grad_fn for each in outputs if each.grad_fn])
            return results

        return original(forward, *args, **kwargs)

    def materialize(original: Any, *args: Any, **kwargs: Any) -> GraphModule:
        gm = original(*args, **kwargs)
        first: dict[int, torch.fx.Node] = {}
        for node in calls_in(gm):
            forward = first.setdefault(node.meta.get("seq_nr", id(node)), node)
            # With this flag on, users of make_fx would copy again, by a number that both branches share by then.
            is_backward = node.meta.pop("autograd_backward", False)
            if is_backward and annotations_of(forward) and not node.meta.get("is_gradient_acc"):
                node.meta["custom"] = {**annotations_of(node), **annotations_of(forward)}
        return gm

    def collect_forward(original: Any, gm: GraphModule, by_number: dict[int, torch.fx.Node]) -> None:
        # A body that is traced once more inside a backward has that backward's one number on all its nodes.
        numbers = {node.meta.get("seq_nr") for node in calls_in(gm)}
        in_a_backward = any(node.meta.get("partitioner_tag") == "is_backward" for node in calls_in(gm))
        if _is_the_joint(gm) or len(numbers) > 1 or not in_a_backward:
            original(gm, by_number)

    def copy_to_the_backward(original: Any, gm: GraphModule, by_number: dict[int, torch.fx.Node]) -> None:
        # By that number a body's nodes get the marks of the op round them, which must not hide their own.
        own = {} if _is_the_joint(gm) else {node: annotations_of(node) for node in calls_in(gm)}
        original(gm, by_number)
        for node, annotations in own.items():
            if annotations:
                node.meta["custom"] = {**annotations_of(node), **annotations}

    def functionalize(original: Any, body: Any, *args: Any, **kwargs: Any) -> Any:
        return original(_maybe_run_with_interpreter(body), *args, **kwargs)

    def trace_again(original: Any, body: Any) -> Any:
        def trace(*inputs: Any) -> GraphModule:
            gm = original(body)(*inputs)
            for node in calls_in(gm):  # or users of make_fx would copy the scan's marks over them
                node.meta.pop("autograd_backward", None)
            return gm

        return trace

    def scan_backward(original: Any, scan: Any, *args: Any) -> Any:
        graphs = scan.hop_partitioned_graph
        with mock.patch.object(graphs, "bw_gm", _maybe_run_with_interpreter(graphs.bw_gm)):
            return original(scan, *args)

    names = ("cond", "while_loop", "map", "partitioner")  # the last is scan's
    cond, loop, rows, scan = (importlib.import_module(f"torch._higher_order_ops.{name}") for name in names)
    return together(
        around(aot_utils, "_collect_fwd_nodes_from_subgraph", collect_forward),
        around(aot_utils, "_copy_metadata_to_bw_nodes_in_subgraph", copy_to_the_backward),
        around(torch.func, "functionalize", functionalize),
        around(importlib.import_module("torch._higher_order_ops.scan"), "reenter_make_fx", trace_again),
        around(ScanAutogradImpl, "call_backward", scan_backward),
        *(around(module, "create_bw_fn", create_backward) for module in (cond, rows, scan)),
        *(around(module, "materialize_as_graph", materialize) for module in (cond, loop, rows, scan)),
    )
