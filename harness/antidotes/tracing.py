"""Antidotes for Dynamo, `make_fx` and the higher-order ops."""

import contextlib
import functools
import importlib
import threading
import weakref
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

import torch
import torch.utils.checkpoint
from torch._dynamo.output_graph import OutputGraph
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._dynamo.utils import TensorStaticReason
from torch._dynamo.variables import builder, higher_order_ops
from torch._dynamo.variables.ctx_manager import FxTracebackAnnotateVariable
from torch._functorch._aot_autograd import graph_capture_wrappers
from torch._functorch._aot_autograd import utils as aot_utils
from torch._functorch._aot_autograd.logging_utils import setup_stacktrace_preservation_hooks
from torch._higher_order_ops.scan import ScanAutogradImpl
from torch._higher_order_ops.utils import _maybe_run_with_interpreter
from torch._higher_order_ops.while_loop import WhileLoopAutogradOp
from torch.fx import GraphModule, traceback
from torch.fx.experimental.proxy_tensor import _SelectiveDecomposeInterpreter

from harness.antidotes.patching import Patch, around, together, with_python_kernels
from harness.repro.regions import annotations_of, calls_in


@contextlib.contextmanager
def with_meta(**entries: Any) -> Iterator[None]:
    """What new nodes are stamped with, changed for a while."""
    with mock.patch.object(traceback, "current_meta", {**traceback.get_current_meta(), **entries}):
        yield


def graph_break_in_decorated() -> Patch:
    """A frame that starts inside a real `annotate` is traced with its annotations, and compiled without them."""

    def trace(original: Any, translator: Any) -> Any:
        if not traceback.get_current_meta().get("custom"):
            return original(translator)
        # A copy, because an `annotate` inside the frame writes to the dict that it finds.
        with with_meta(custom=dict(traceback.get_current_meta()["custom"])), traceback.preserve_node_meta():
            return original(translator)

    def call_backend(original: Any, *args: Any) -> Any:
        if not traceback.get_current_meta().get("custom"):
            return original(*args)
        with with_meta(custom={}):
            return original(*args)

    return together(
        around(InstructionTranslator, "run", trace), around(OutputGraph, "call_user_compiler", call_backend)
    )


def graph_break_inside() -> Patch:
    """Dynamo opens the annotation again after a graph break, by calling a function that needs no arguments."""

    def create(original: Any, variable: Any, *args: Any, **kwargs: Any) -> None:
        original(variable, *args, **kwargs)
        variable.annotations = getattr(variable, "annotation", variable.target_values)  # named so since torch 2.14
        variable.target_values = ()

    def enter(original: Any, variable: Any, *args: Any) -> Any:
        with mock.patch.object(variable, "target_values", variable.annotations):
            return original(variable, *args)

    def reconstruct_type(variable: Any, codegen: Any) -> None:
        # As a constant, or with dynamic sizes Dynamo would make a symbol of each number in it.
        annotations = torch.compiler.assume_constant_result(lambda: variable.annotations)

        def reopen() -> Any:
            return traceback.annotate(annotations())

        codegen.append_output(
            codegen.create_load_global(codegen.tx.output.install_global("annotate", reopen), add=True)
        )

    return together(
        around(FxTracebackAnnotateVariable, "__init__", create),
        around(FxTracebackAnnotateVariable, "enter", enter),
        mock.patch.object(FxTracebackAnnotateVariable, "reconstruct_type", reconstruct_type),
        graph_break_in_decorated(),  # the callee that breaks the graph now starts inside a real `annotate`
    )


@contextlib.contextmanager
def mark_of_another_thread() -> Iterator[None]:
    """Only the thread that switched this on can annotate."""
    (cell,) = traceback.annotate.__closure__  # type: ignore[misc]
    original, owner = cell.cell_contents, threading.get_ident()

    def annotate(annotation_dict: dict[str, Any]) -> Iterator[None]:
        yield from original(annotation_dict) if threading.get_ident() == owner else [None]

    cell.cell_contents = annotate
    without_those_open_already = {key: each for key, each in traceback.get_current_meta().items() if key != "custom"}
    try:
        with mock.patch.object(traceback, "current_meta", without_those_open_already):
            yield
    finally:
        cell.cell_contents = original


def subgraph_under_two_marks() -> Patch:
    """Two traces of a subgraph are the same only if their annotations are."""
    from torch._dynamo.variables import invoke_subgraph  # since torch 2.12

    def are_same(original: Any, name: str, first: GraphModule, second: GraphModule, *args: Any) -> bool:
        same_annotations = list(map(annotations_of, calls_in(first))) == list(map(annotations_of, calls_in(second)))
        return same_annotations and original(name, first, second, *args)

    return together(
        around(higher_order_ops, "are_same_graph_modules", are_same),
        mock.patch.object(invoke_subgraph, "has_reuse_entries", lambda *args, **kwargs: False),
    )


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


def while_loop_training() -> Patch:
    """Numbers that depend on data may be traced, as the loop's backward needs."""
    return torch._dynamo.config.patch(capture_scalar_outputs=True)


def index_fill_training() -> Patch:
    """The number of unique elements may be traced, as the backward needs."""

    def unique(original: Any, fake_mode: Any, *args: Any, **kwargs: Any) -> Any:
        if fake_mode.shape_env is None:
            return original(fake_mode, *args, **kwargs)
        settings = replace(fake_mode.shape_env.settings, allow_dynamic_output_shape_ops=True)
        with mock.patch.object(fake_mode.shape_env, "settings", settings):
            return original(fake_mode, *args, **kwargs)

    return around(torch._subclasses.fake_impls, "_unique", unique)


def while_loop_gradient() -> Patch:
    """The body's backward is traced as if every float carry needed a gradient."""

    def backward(original: Any, context: Any, *gradients: Any) -> Any:
        floats = [torch.is_tensor(each) and each.is_floating_point() for each in context.carries]
        pairs = zip(context.carries, floats)
        context.carries = tuple(each.detach().requires_grad_() if is_float else each for each, is_float in pairs)
        return original(context, *gradients)

    return around(WhileLoopAutogradOp, "backward", backward)


def expanded_view_gradient() -> Patch:
    """An input whose elements overlap has static sizes, so that its views can be replayed."""

    def is_static(original: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        strided = torch.is_tensor(tensor) and tensor.layout == torch.strided
        if strided and tensor.requires_grad and 0 in tensor.stride():
            return True, TensorStaticReason.PARAMETER
        return original(tensor, *args, **kwargs)

    return around(builder, "tensor_always_has_static_shape", is_static)


def replayed_view_gains_a_mark() -> Patch:
    """A view that is made again has no annotations if the first one had none."""

    def create_node(original: Any, *args: Any, **kwargs: Any) -> torch.fx.Node:
        node, first = original(*args, **kwargs), traceback.get_current_replay_node()
        if first is not None and "custom" not in first.meta:
            node.meta.pop("custom", None)
        return node

    return around(torch.fx.proxy.TracerBase, "create_node", create_node)


def nested_checkpoints_hang() -> Patch:
    """Each graph is searched for subgraphs to inline once, not once for every path that leads to it."""
    done: weakref.WeakSet[GraphModule] = weakref.WeakSet()

    def inline(original: Any, gm: GraphModule, *args: Any) -> None:
        if gm not in done:
            done.add(gm)
            original(gm, *args)

    module = importlib.import_module("torch._higher_order_ops.passes.inline_invoke_subgraph")
    return around(module, "inline_single_use_recursive", inline)


def make_fx_recompute() -> Patch:
    """A block is recomputed under the annotations that were round it, and with a `seq_nr` that no op has."""

    def create(original: Any, frame: Any, recompute: Any, *args: Any, **kwargs: Any) -> None:
        annotations = dict(traceback.get_current_meta().get("custom") or {})

        def recompute_fn(*inputs: Any) -> Any:
            if not traceback.has_preserved_node_meta():
                return recompute(*inputs)
            with with_meta(custom=dict(annotations), in_grad_fn=1, grad_fn_seq_nr=[-2]):
                return recompute(*inputs)

        original(frame, recompute_fn, *args, **kwargs)

    return around(torch.utils.checkpoint._CheckpointFrame, "__init__", create)


def make_fx_marked_sums() -> Patch:
    """A sum of gradients has no `seq_nr`, so nothing is copied to it."""

    def number(original: Any, *args: Any) -> int | None:
        is_a_sum = traceback.GRADIENT_ACC_SPECIAL_STACK in (traceback.get_current_meta().get("stack_trace") or "")
        return None if is_a_sum and torch.compiler._is_non_strict_tracing() else original(*args)

    return around(torch.fx.proxy, "_get_seq_nr", number)


def lite_selective_decompose() -> Patch:
    """The joint graph is traced again with its nodes' meta carried over."""

    def run(original: Any, *args: Any, **kwargs: Any) -> Any:
        with traceback.preserve_node_meta():
            return original(*args, **kwargs)

    return around(_SelectiveDecomposeInterpreter, "run", run)


def marked_gradient_hook() -> Patch:
    """A hook's body is traced node by node, which carries its annotations over."""
    from torch._higher_order_ops.register_hook import RegisterHookOp  # since torch 2.13

    def register(original: Any, op: Any, tensor: Any, body: Any, *captured: Any) -> Any:
        def hook(*arguments: Any) -> Any:
            with with_meta(in_grad_fn=1, grad_fn_seq_nr=[-2]):  # a number that no forward op has
                return _maybe_run_with_interpreter(body)(*arguments)

        return original(op, tensor, hook, *captured)

    def trace_the_body(original: Any, *args: Any) -> Any:
        with with_meta(custom={}):  # marks round the registration are closed by the time that the hook runs
            return original(*args)

    return together(
        around(RegisterHookOp, "__call__", register),
        around(torch._dynamo.variables.TensorVariable, "_method_register_hook", trace_the_body),
    )


def subgraph_rebound_global() -> Patch:
    """A region that names a global which has been assigned to is traced again."""
    from torch._dynamo.variables import invoke_subgraph  # since torch 2.12

    def has_entries(original: Any, translator: Any, function: Any, *args: Any, **kwargs: Any) -> bool:
        assigned = {name for names in translator.output.side_effects.store_attr_mutations.values() for name in names}
        names = function.get_code().co_names if hasattr(function, "get_code") else ()
        return assigned.isdisjoint(names) and original(translator, function, *args, **kwargs)

    return around(invoke_subgraph, "has_reuse_entries", has_entries)


def idle_dropout_copies() -> Patch:
    """A dropout with nothing to drop returns its operand."""
    op = torch.ops.aten.dropout.default

    def dropout(original: Any, operand: torch.Tensor, p: float, train: bool | None) -> torch.Tensor:
        return original(operand, p, train) if train and p else operand

    return with_python_kernels(op, {key: functools.partial(dropout, kernel) for key, kernel in op.py_kernels.items()})


def rnn_runs_in_eager() -> Patch:
    """Dynamo's own switch for tracing these modules is on."""
    config: Any = torch._dynamo.config
    return config.patch(allow_rnn=True)


def repeated_output_marked_sum() -> Patch:
    """What is traced before the backward's first node counts as a sum of gradients."""

    def set_up(original: Any, roots: Any) -> None:
        original(roots)
        traceback.set_stack_trace([traceback.GRADIENT_ACC_SPECIAL_STACK])

    return around(graph_capture_wrappers, "setup_stacktrace_preservation_hooks", set_up)
