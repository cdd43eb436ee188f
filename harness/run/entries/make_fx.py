"""The whole step, `torch.autograd.grad` included, as one graph that keeps its in-place ops."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._guards import TracingContext, detect_fake_mode, tracing
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.utils.stateless import _reparametrize_module

from harness.repro.regions import annotations_of
from harness.repro.running import Compiler, can_have_a_gradient
from harness.repro.trees import leaves_of, tensors_in, with_tensors
from harness.run.entries import Entry


def copy_annotations_to_the_backward(gm: torch.fx.GraphModule) -> None:
    """AOTAutograd would do this. Users of make_fx do it themselves."""
    forward: dict[int, torch.fx.Node] = {}
    for node in gm.graph.nodes:
        number = node.meta.get("seq_nr")
        if number is None or node.op in ("placeholder", "output") or node.target is operator.getitem:
            continue
        if not node.meta.get("autograd_backward"):
            forward.setdefault(number, node)
        elif number in forward and not node.meta.get("is_gradient_acc"):
            items = [user for user in node.users if user.target is operator.getitem]
            if annotations := {**annotations_of(node), **annotations_of(forward[number])}:
                for each in (node, *items):
                    each.meta["custom"] = dict(annotations)


def trace_and_compile(function: Any, arguments: list[Any], compiler: Compiler, dynamic: bool | None) -> Any:
    with (
        torch.fx.traceback.preserve_node_meta(),
        torch.compiler._non_strict_tracing_context(),
        torch.compiler._patch_engine_backward(),
    ):
        mode: Any = "symbolic" if dynamic else "fake"
        gm = make_fx(function, tracing_mode=mode, _allow_non_fake_inputs=True)(*arguments)
    copy_annotations_to_the_backward(gm)
    examples = [node.meta.get("val") for node in gm.graph.find_nodes(op="placeholder")]
    fake_mode = detect_fake_mode([node.meta.get("val") for node in gm.graph.nodes])
    with tracing(TracingContext(fake_mode)):
        compiled = compiler(gm, examples)
    return compiled if getattr(compiled, "_boxed_call", False) else lambda values: compiled(*values)


def through_make_fx(
    fn: Any, compiler: Compiler, modules: Sequence[torch.nn.Module], state: Sequence[torch.Tensor], dynamic: bool | None
) -> Callable[..., Any]:
    owner = torch.nn.ModuleList(modules)
    weights = {**dict(owner.named_parameters()), **dict(owner.named_buffers())}
    compiled: list[Any] = []

    def step(inputs: Any, tangents: list[torch.Tensor]) -> tuple[list[Any], list[Any]]:
        given = [*weights.values(), *tensors_in(inputs)]
        leaves = [tensor for tensor in dict.fromkeys([*tensors_in(inputs), *state]) if tensor.requires_grad]

        def whole_step(*arguments: torch.Tensor) -> list[Any]:
            traced = dict(zip(given, arguments))
            with _reparametrize_module(owner, dict(zip(weights, arguments)), tie_weights=True):
                outputs = leaves_of(fn(*with_tensors(inputs, arguments[len(weights) :])))
                pairs = zip(filter(can_have_a_gradient, outputs), arguments[len(given) :])
                roots = [(output, tangent) for output, tangent in pairs if output.requires_grad]
                if not roots:
                    return [*outputs, *(None for _ in leaves)]
                losses, grad_outputs = zip(*roots)
                wanted = [traced.get(leaf, leaf) for leaf in leaves]
                return [*outputs, *torch.autograd.grad(losses, wanted, grad_outputs, allow_unused=True)]

        if not compiled:
            compiled.append(trace_and_compile(whole_step, [*given, *tangents], compiler, dynamic))
        with torch.no_grad():
            results = list(compiled[0]([*given, *tangents]))
        count = len(results) - len(leaves)
        return results[:count], results[count:]

    return step


ENTRY = Entry(through_make_fx, whole_step=True)
