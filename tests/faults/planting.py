"""Where a fault can be planted: in torch's pass, round it, or anywhere else in torch."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch._inductor import codecache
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
    stage: str  # where it is known
    depth: str  # the cheapest that the score runs at and that can show it
    load: Callable[[], Pass]

    @property
    def is_in_the_pass(self) -> bool:
        return not self.area.startswith("in_torch")


FAULTS: dict[str, Fault] = {}
_patches_of_torch: list[str] = []


def _planter(make_pass: Callable[[Any], Pass], usual_stage: str = "pass") -> Callable[..., Callable[[Any], Any]]:
    def plant(rule: str, stage: str = usual_stage, depth: str = "partition") -> Callable[[Any], Any]:
        def register(function: Any) -> Any:
            name, area = function.__name__, function.__module__.removeprefix(f"{__package__}.")
            load = functools.cache(lambda: make_pass(function))
            FAULTS[name] = Fault(name, rule, area, stage, "inductor" if stage == "inductor" else depth, load)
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


@functools.partial(_planter, usual_stage="")
def in_torch(patch: Callable[[], None]) -> Pass:
    """The fault patches torch for the rest of the process when it is loaded. The pass itself is sound."""
    if _patches_of_torch:
        raise RuntimeError(f"{_patches_of_torch[0]} is planted already, and a process takes one such fault.")
    _patches_of_torch.append(patch.__name__)

    @around(codecache.FxGraphHashDetails, "__init__")
    def keep_the_caches_apart(stock, details, *args, **kwargs):
        stock(details, *args, **kwargs)
        details.planted_fault = hashlib.sha256(inspect.getsource(patch).encode()).hexdigest()

    patch()
    return regional_inductor


def around(owner, name):
    """Decorates `new(stock, ...)`, which then stands in for an attribute, or for an entry if `owner` is a dict."""

    def install(new):
        stock = owner[name] if isinstance(owner, dict) else getattr(owner, name)

        @functools.wraps(stock)
        def patched(*args, **kwargs):
            return new(stock, *args, **kwargs)

        if isinstance(owner, dict):
            owner[name] = patched
        else:
            setattr(owner, name, patched)

    return install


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
    if is_marked(node):
        node.meta = {**node.meta, "custom": {key: value for key, value in node.meta["custom"].items() if key != KEY}}


def is_backward(gm: GraphModule) -> bool:
    return any(node.name.startswith("tangents") for node in gm.graph.find_nodes(op="placeholder"))


def region_calls(gm: GraphModule) -> list[Node]:
    return [
        node for node in gm.graph.nodes if isinstance(getattr(node.target, "__wrapped__", None), AOTCompiledArtifact)
    ]


def each_tensor(values: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> list[Any]:
    return [change(each) if isinstance(each, torch.Tensor) else each for each in values]
