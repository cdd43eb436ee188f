"""Antidotes for Dynamo and `make_fx`."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

import torch
import torch.utils.checkpoint
from torch._dynamo.output_graph import OutputGraph
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._dynamo.utils import TensorStaticReason
from torch._dynamo.variables import builder
from torch._dynamo.variables.ctx_manager import FxTracebackAnnotateVariable
from torch._functorch._aot_autograd import graph_capture_wrappers
from torch._inductor import config as inductor_config
from torch.fx import traceback
from torch.fx.experimental.proxy_tensor import _SelectiveDecomposeInterpreter

from harness.antidotes.patching import Patch, around, together, with_meta, with_python_kernels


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


def index_fill_training() -> Patch:
    """The number of unique elements may be traced, as the backward needs."""

    def unique(original: Any, fake_mode: Any, *args: Any, **kwargs: Any) -> Any:
        if fake_mode.shape_env is None:
            return original(fake_mode, *args, **kwargs)
        settings = replace(fake_mode.shape_env.settings, allow_dynamic_output_shape_ops=True)
        with mock.patch.object(fake_mode.shape_env, "settings", settings):
            return original(fake_mode, *args, **kwargs)

    return around(torch._subclasses.fake_impls, "_unique", unique)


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


def idle_dropout_copies() -> Patch:
    """A dropout with nothing to drop returns its operand."""
    op = torch.ops.aten.dropout.default

    def dropout(original: Any, operand: torch.Tensor, p: float, train: bool | None) -> torch.Tensor:
        return original(operand, p, train) if train and p else operand

    return with_python_kernels(op, {key: functools.partial(dropout, kernel) for key, kernel in op.py_kernels.items()})


def hardshrink_gradient_at_nan() -> Patch:
    """`hardshrink` keeps its own backward while it is traced."""
    op = torch.ops.aten.hardshrink.default
    kept = {key: kernel for key, kernel in op.py_kernels.items() if key != torch._C.DispatchKey.Autograd}
    return with_python_kernels(op, kept)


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


def export_returns_a_transpose() -> Patch:
    """A transpose of an input is a value of the graph, which Dynamo cannot fetch from that input afterwards."""

    def get(original: Any, tensor: Any, translator: Any, name: str) -> Any:
        result = original(tensor, translator, name)
        if name in ("T", "mT", "H", "mH"):
            result.source = None
        return result

    return around(torch._dynamo.variables.TensorVariable, "var_getattr", get)


def unread_draw_is_dropped() -> Patch:
    """This is torch's own switch for drawing as eager does."""
    return inductor_config.patch(fallback_random=True)
