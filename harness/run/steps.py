"""A case, compiled through its entry point, as a Step."""

import functools
from collections.abc import Callable
from typing import Any

from harness.core.names import Depth
from harness.repro.running import Compiler
from harness.repro.trees import walk
from harness.run.calls import Call, Leaves, Step, calling
from harness.run.case import Case


def compiled_step(case: Case, compiler_for: Callable[[str], Compiler], eager_outputs: Leaves) -> Step:
    """`compiler_for` takes a graph's role."""
    entry, settings = case.entry, case.settings
    if entry.whole_step:
        return _whole_step(case, compiler_for, eager_outputs)
    if settings.depth == Depth.TRACER:
        return calling(entry.tracer_alone(case.fn, compiler_for("forward"), settings.dynamic))
    forward, backward = compiler_for("forward"), compiler_for("backward")
    return calling(entry.compile(case.fn, forward, backward, case.partitioner, settings.dynamic))


def _whole_step(case: Case, compiler_for: Callable[[str], Compiler], eager_outputs: Leaves) -> Step:
    """`eager_outputs` gives the tangents' shapes, which are needed before the step is traced."""
    traced: Leaves = {}

    def fn(args: Any, kwargs: Any) -> Any:
        result = case.fn(*args, **kwargs)
        traced.update(walk(result, "output"))
        return result

    @functools.cache
    def compiled(role: str) -> Callable[..., Any]:
        modules = list(case.state.modules.values())
        state = [each for each in case.state.tensors().values() if each.is_leaf]
        return case.entry.compile(fn, compiler_for(role), modules, state, case.settings.dynamic)

    def step(call: Call) -> tuple[Leaves, Leaves]:
        training = call.leaves and case.settings.depth != Depth.TRACER
        tangents = list(call.tangents(eager_outputs).values()) if training else []
        values, gradients = compiled("step" if tangents else "forward")(call.inputs, tangents)
        outputs = {name: each if isinstance(each, str) else values.pop(0) for name, each in traced.items()}
        return outputs, dict(zip(call.leaves, gradients))

    return step
