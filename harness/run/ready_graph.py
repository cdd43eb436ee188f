"""The entry point for a graph that is traced and marked already: the pass gets it as it is."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.fx.passes.fake_tensor_prop import FakeTensorProp

from harness.repro.regions import annotations_of, calls_in
from harness.repro.running import Compiler
from harness.repro.trees import leaves_of, tensors_in
from harness.run.entries import Entry
from harness.run.entries.make_fx import compile_traced


def is_a_marked_graph(fn: Any) -> bool:
    return isinstance(fn, GraphModule) and any(map(annotations_of, calls_in(fn)))


def own_copy(gm: GraphModule) -> GraphModule:
    """A pass edits its graph. This one takes flat arguments, and shares only the tensors with the caller's."""
    graph = torch.fx.Graph()
    graph.output(graph.graph_copy(gm.graph, {}))
    attributes = {}
    for node in graph.nodes:
        if "custom" in node.meta:
            node.meta["custom"] = dict(node.meta["custom"])
        if node.op in ("get_attr", "call_module"):
            value = torch.fx.graph_module._get_attr(gm, node.target)
            attributes[node.target] = own_copy(value) if isinstance(value, GraphModule) else value
    return GraphModule(attributes, graph)


def through_its_graph(
    fn: GraphModule, compiler: Compiler, modules: Any, state: Sequence[torch.Tensor], dynamic: bool | None
) -> Callable[..., Any]:
    compiled: list[Any] = []

    def step(inputs: Any, tangents: Any) -> tuple[list[Any], list[Any]]:
        arguments = list(fn.graph.process_inputs(*inputs))
        with torch.no_grad():
            if not compiled:
                gm = own_copy(fn)
                fake_mode = FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv(), static_shapes=True)
                FakeTensorProp(gm, fake_mode).propagate(*arguments)
                compiled.append(compile_traced(gm, compiler))
            outputs = leaves_of(fn.graph.process_outputs(compiled[0](arguments)))
        return outputs, [None for tensor in dict.fromkeys([*tensors_in(inputs), *state]) if tensor.requires_grad]

    return step


ENTRY = Entry(through_its_graph, whole_step=True)
