"""Ahead-of-time training: Dynamo's export, then AOTAutograd's joint graph."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._dynamo.functional_export import dynamo_graph_capture_for_export
from torch._functorch.aot_autograd import aot_compile_joint_with_descriptors, aot_export_joint_with_descriptors
from torch._guards import tracing

from harness.repro.running import Compiler
from harness.run.entries import Entry


class Exported(torch.nn.Module):
    def __init__(self, fn: Any) -> None:
        super().__init__()
        self.fn = fn

    def forward(self, args: Any, kwargs: Any) -> Any:
        return self.fn(*args, **kwargs)


def exporting(fn: Any, lower: Callable[..., Any]) -> Callable[..., Any]:
    """The first call exports `fn`, and `lower` turns the graph into what is run."""
    lowered: list[Any] = []

    def run(*args: Any, **kwargs: Any) -> Any:
        if not lowered:
            with torch.random.fork_rng(devices=[]), torch.fx.traceback.preserve_node_meta():
                # All go through one wrapper, so Dynamo would take their sizes for changes of one size.
                with torch._dynamo.config.patch(automatic_dynamic_shapes=False):
                    gm = dynamo_graph_capture_for_export(Exported(fn))(args, kwargs)
                lowered.append(lower(gm, (args, kwargs)))
        return lowered[0](args, kwargs)

    return run


def through_export(
    fn: Any, fw_compiler: Compiler, bw_compiler: Compiler, partition_fn: Any, dynamic: bool | None
) -> Callable[..., Any]:
    def lower(gm: Any, inputs: Any) -> Callable[..., Any]:
        with tracing(gm.meta["tracing_context"]), contextlib.ExitStack() as stack:
            joint = aot_export_joint_with_descriptors(stack, gm, inputs)
            compilers: Any = {"fw_compiler": fw_compiler, "bw_compiler": bw_compiler}
            compiled = aot_compile_joint_with_descriptors(joint, partition_fn=partition_fn, **compilers)
        parameters = [gm.get_parameter(name) for name in joint.params_spec]
        buffers = [gm.get_buffer(name) for name in joint.buffers_spec]
        return functools.partial(compiled, *parameters, *buffers)

    return exporting(fn, lower)


def _export_alone(fn: Any, compiler: Compiler, dynamic: bool | None) -> Callable[..., Any]:
    def lower(gm: Any, example_inputs: Any) -> Callable[..., Any]:
        run, graph = compiler(gm, []), gm.graph
        return lambda *inputs: graph.process_outputs(run(list(graph.process_inputs(*inputs))))

    return exporting(fn, lower)


ENTRY = Entry(through_export, tracer_alone=_export_alone)
