"""A case, compiled through its entry point, as a Step."""

import functools
import re
from collections.abc import Callable
from typing import Any

import torch

from harness.core.errors import UsageError
from harness.core.names import Depth
from harness.repro.running import Compiler
from harness.repro.trees import walk
from harness.run.calls import Call, Leaves, Result, Step, calling
from harness.run.case import Case


def compiled_step(case: Case, compiler_for: Callable[[str], Compiler], eager: Result) -> Step:
    """`compiler_for` takes a graph's role."""
    entry, settings = case.entry, case.settings
    if entry.whole_step:
        return _whole_step(case, compiler_for, eager)
    if settings.depth == Depth.TRACER:
        return calling(entry.tracer_alone(case.fn, compiler_for("forward"), settings.dynamic))
    forward, backward = compiler_for("forward"), compiler_for("backward")
    return calling(entry.compile(case.fn, forward, backward, case.partitioner, settings.dynamic))


def _whole_step(case: Case, compiler_for: Callable[[str], Compiler], eager: Result) -> Step:
    """`eager` gives the tangents' shapes, which are needed before the step is traced."""
    traced: Leaves = {}
    _refuse_a_set_of_lookalikes(eager.outputs)

    def fn(args: Any, kwargs: Any) -> Any:
        result = case.fn(*args, **kwargs)
        traced.update(walk(result, "output"))
        return result

    @functools.cache
    def compiled(role: str) -> Callable[..., Any]:
        # An optimizer holds the parameters themselves, so they cannot be swapped for the graph's inputs.
        modules = [] if case.state.has_optimizer else list(case.state.modules.values())
        state = [each for each in case.state.tensors().values() if each.is_leaf]
        options = {"tracer": case.tracer} if case.tracer and not case.graph else {}
        return case.entry.compile(
            case.graph or fn, compiler_for(role), modules, state, case.settings.dynamic, **options
        )

    def step(call: Call) -> tuple[Leaves, Leaves]:
        training = call.leaves and case.takes_a_backward and case.settings.depth != Depth.TRACER
        tangents = list(call.tangents({**eager.outputs, **eager.wrappers}).values()) if training else []
        role = "step" if tangents or case.state.own_backward else "forward"
        values, gradients = compiled(role)(call.inputs[0] if case.graph else call.inputs, tangents)
        structure = traced or eager.outputs
        outputs = {name: each if isinstance(each, str) else values.pop(0) for name, each in structure.items()}
        return outputs, dict(zip(call.leaves, gradients))

    return step


def _refuse_a_set_of_lookalikes(outputs: Leaves) -> None:
    """The tensors of a set are told apart by their values, and a traced one has none."""
    members = {name: each for name, each in outputs.items() if name.endswith("}") and torch.is_tensor(each)}
    forms = [(re.sub(r"\{\d+\}$", "", name), each.dtype, each.shape) for name, each in members.items()]
    if len(set(forms)) < len(forms):
        raise UsageError("With this entry point, the harness cannot tell the tensors in a set apart. Return a list.")
