"""The places where a fault can be planted in torch's pass."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch._inductor.standalone_compile import AOTCompiledArtifact
from torch.fx import GraphModule, Node
from torch.fx.passes.regional_inductor import regional_inductor

KEY = "compile_with_inductor"
Pass = Callable[[GraphModule, Any], Any]


@dataclass(frozen=True)
class Fault:
    name: str
    rule: str  # the one that it breaks most directly
    area: str
    stage: str
    load: Callable[[], Pass]

    @property
    def depth(self) -> str:
        """The cheapest that the score runs at and that can show it."""
        return "inductor" if self.stage == "inductor" else "partition"


FAULTS: dict[str, Fault] = {}


def _planter(make_pass: Callable[[Any], Pass], usual_stage: str = "pass") -> Callable[..., Callable[[Any], Any]]:
    def plant(rule: str, stage: str = usual_stage) -> Callable[[Any], Any]:
        def register(function: Any) -> Any:
            area = function.__module__.rpartition(".")[2]
            load = functools.cache(lambda: make_pass(function))
            FAULTS[function.__name__] = Fault(function.__name__, rule, area, stage, load)
            return function

        return register

    return plant


@_planter
def whole_pass(function: Pass) -> Pass:
    return function


@_planter
def before_the_pass(edit: Callable[[GraphModule], None]) -> Pass:
    """The fault edits the graph's marks."""

    def faulty(gm: GraphModule, example_inputs: Any) -> Any:
        edit(gm)
        return regional_inductor(gm, example_inputs)

    return faulty


@_planter
def at_the_compiler(change: Callable[..., Any]) -> Pass:
    """The fault gets a region and its example inputs on their way to Inductor, and may edit both.

    It may return configs for Inductor to compile that region with.
    """

    def faulty(gm: GraphModule, example_inputs: Any) -> Any:
        inductor = torch._inductor.standalone_compile

        def compile_region(region: GraphModule, examples: list[Any], **options: Any) -> Any:
            configs = change(region, examples) or {}
            region.recompile()
            with torch._inductor.config.patch(configs):
                return inductor(region, examples, **options)

        with mock.patch.object(torch._inductor, "standalone_compile", compile_region):
            return regional_inductor(gm, example_inputs)

    return faulty


@_planter
def at_run_time(call: Callable[..., Any]) -> Pass:
    """The fault makes each call of a region. It gets the region, its arguments and a dict that lasts."""

    def wrapped(region: Any, backward: bool) -> Any:
        memory = {"backward": backward}

        def faulty_region(*args: Any) -> Any:
            return call(region, list(args), memory)

        return faulty_region

    def faulty(gm: GraphModule, example_inputs: Any) -> Any:
        backward = is_backward(gm)
        result = regional_inductor(gm, example_inputs)
        for node in region_calls(gm):
            node.target = wrapped(node.target, backward)
        gm.recompile()
        return result

    return faulty


@_planter
def in_torch(patch: Callable[[], None]) -> Pass:
    """The fault patches torch's tracing when it is loaded. The pass itself is sound."""
    patch()
    return lambda gm, example_inputs: regional_inductor(gm, example_inputs)


def ops(gm: GraphModule) -> list[Any]:
    return [node for node in gm.graph.nodes if isinstance(node.target, torch._ops.OpOverload)]


def marked(gm: GraphModule) -> list[Node]:
    return [node for node in gm.graph.nodes if node.op not in ("placeholder", "output") and is_marked(node)]


def is_marked(node: Node) -> bool:
    return KEY in (node.meta.get("custom") or {})


def options(node: Node) -> dict[str, Any]:
    value = node.meta["custom"][KEY]
    return value if isinstance(value, dict) else {}


def mark(node: Node, value: Any = 0) -> None:
    node.meta["custom"] = {**(node.meta.get("custom") or {}), KEY: value}


def unmark(node: Node) -> None:
    node.meta["custom"] = {key: value for key, value in node.meta["custom"].items() if key != KEY}


def is_backward(gm: GraphModule) -> bool:
    return any(node.name.startswith("tangents") for node in gm.graph.find_nodes(op="placeholder"))


def region_calls(gm: GraphModule) -> list[Node]:
    return [
        node for node in gm.graph.nodes if isinstance(getattr(node.target, "__wrapped__", None), AOTCompiledArtifact)
    ]


def each_tensor(values: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> list[Any]:
    return [change(each) if isinstance(each, torch.Tensor) else each for each in values]
