"""The whole step, `torch.autograd.grad` included, as one graph that keeps its in-place ops.

It is traced as torchtitan's graph trainer traces it, or by a tracer of the user's own.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._guards import TracingContext, detect_fake_mode, tracing
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.nn.utils.stateless import _reparametrize_module

from harness.repro.regions import annotations_of
from harness.repro.running import Compiler, can_have_a_gradient
from harness.repro.subclasses import on_plain_tensors
from harness.repro.trees import leaves_of, tensors_in, with_tensors
from harness.run.entries import Entry


def copy_annotations_to_the_backward(gm: torch.fx.GraphModule) -> None:
    """AOTAutograd would do this. Users of make_fx do it themselves, by `seq_nr` alone."""
    graphs = [module.graph for module in gm.modules() if isinstance(module, torch.fx.GraphModule)]
    nodes = [node for graph in graphs for node in graph.nodes if node.op in ("call_function", "get_attr")]
    numbered = [node for node in nodes if "seq_nr" in node.meta]
    forward = {node.meta["seq_nr"]: node for node in reversed(numbered) if not node.meta.get("autograd_backward")}
    for node in numbered:
        source = forward.get(node.meta["seq_nr"])
        if node.meta.get("autograd_backward") and source and annotations_of(source):
            node.meta["custom"] = {**annotations_of(node), **copy.deepcopy(annotations_of(source))}


def trace(function: Any, arguments: list[Any], dynamic: bool | None) -> torch.fx.GraphModule:
    fake_mode = FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv())
    fakes = [fake_mode.from_tensor(each, static_shapes=not dynamic) for each in arguments]
    with (
        fake_mode,
        tracing(TracingContext(fake_mode)),
        torch.fx.traceback.preserve_node_meta(),
        torch._dynamo.config.patch(error_on_nested_fx_trace=False),
        torch.autograd.set_multithreading_enabled(False),
        torch.compiler._non_strict_tracing_context(),
        torch.compiler._patch_engine_backward(),
    ):
        gm = make_fx(function)(*fakes)
    copy_annotations_to_the_backward(gm)
    return gm


def compile_traced(gm: torch.fx.GraphModule, compiler: Compiler) -> Callable[[list[Any]], Any]:
    examples = [node.meta.get("val") for node in gm.graph.find_nodes(op="placeholder")]
    fake_mode = detect_fake_mode([node.meta.get("val") for node in gm.graph.nodes])
    with tracing(TracingContext(fake_mode)):
        compiled = compiler(gm, examples)
    return compiled if getattr(compiled, "_boxed_call", False) else lambda values: compiled(*values)


def through_make_fx(
    fn: Any,
    compiler: Compiler,
    modules: Sequence[torch.nn.Module],
    state: Sequence[torch.Tensor],
    dynamic: bool | None,
    tracer: Any = None,
) -> Callable[..., Any]:
    owner = torch.nn.ModuleList(modules)
    weights = {**dict(owner.named_parameters()), **dict(owner.named_buffers())}
    compiled: list[Any] = []

    def trace_and_compile(function: Any, arguments: list[Any]) -> Any:
        constants = {tensor: tensor.detach().clone() for tensor in set(state) - set(weights.values())}
        traced = tracer(function)(*arguments) if tracer else trace(function, arguments, dynamic)
        for tensor, values in constants.items():  # tracing carries out a write to a tensor that is no input
            tensor.data.copy_(values)
        return compile_traced(getattr(traced, "gm", traced), compiler)

    def step(inputs: Any, tangents: list[torch.Tensor]) -> tuple[list[Any], list[Any]]:
        given = [*weights.values(), *tensors_in(inputs)]
        leaves = [tensor for tensor in dict.fromkeys([*tensors_in(inputs), *state]) if tensor.requires_grad]

        def whole_step(*arguments: torch.Tensor) -> list[Any]:
            traced = dict(zip(given, arguments))
            wanted = [traced.get(leaf, leaf) for leaf in leaves]
            with _reparametrize_module(owner, dict(zip(weights, arguments)), tie_weights=True):
                outputs = leaves_of(fn(*with_tensors(inputs, arguments[len(weights) :])))
                pairs = zip(filter(can_have_a_gradient, outputs), arguments[len(given) :])
                roots = [(output, tangent) for output, tangent in pairs if output.requires_grad]
                if not roots:
                    return [*outputs, *(leaf.grad for leaf in wanted)]
                losses, grad_outputs = zip(*roots)
                return [*outputs, *torch.autograd.grad(losses, wanted, grad_outputs, allow_unused=True)]

        if not compiled:
            compiled.append(on_plain_tensors(trace_and_compile, whole_step, [*given, *tangents]))
        with torch.no_grad():
            results = list(compiled[0]([*given, *tangents]))
        count = len(results) - len(leaves)
        return results[:count], results[count:]

    return step


ENTRY = Entry(through_make_fx, whole_step=True)
