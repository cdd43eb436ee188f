"""Looking at graphs and regions, with a stand-in for Inductor."""

import copy
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any

import torch
from torch._inductor.standalone_compile import AOTCompiledArtifact

from harness.repro.running import Compiler

# Puts a function in the place of Inductor, for as long as the context lasts.
ReplacingInductor = Callable[[Callable[..., Any]], AbstractContextManager[Any]]


class UncompiledRegion(AOTCompiledArtifact):
    """Stands in for Inductor, which this bug does not need. It runs a region's graph as it is."""

    def __init__(self, gm: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> None:
        self.gm = torch.fx.GraphModule(gm, copy.deepcopy(gm.graph))

    def __call__(self, *args: Any) -> Any:
        return self.gm(*args)


def calls_in(gm: torch.fx.GraphModule) -> Iterator[torch.fx.Node]:
    """Those in the bodies of higher-order ops too."""
    for module in gm.modules():
        if isinstance(module, torch.fx.GraphModule):
            yield from (node for node in module.graph.nodes if node.op.startswith("call"))


def annotations_of(node: torch.fx.Node) -> dict[str, Any]:
    return node.meta.get("custom") or {}


def remembering_options(the_pass: Compiler) -> Compiler:
    """Notes on each annotated op what it asks for, before the pass can change its annotation."""

    def remembering_pass(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
        for node in calls_in(gm):
            if isinstance(node.target, torch._ops.OperatorBase) and "compile_with_inductor" in annotations_of(node):
                value = annotations_of(node)["compile_with_inductor"]
                node.meta["options"] = copy.deepcopy(value) if isinstance(value, dict) else {}
        return the_pass(gm, example_inputs)

    return remembering_pass


def options_in(gm: torch.fx.GraphModule) -> list[dict[str, Any]]:
    return [node.meta["options"] for node in gm.graph.nodes if node.op == "call_function" and "options" in node.meta]


def is_generated(frame: FrameType) -> bool:
    """Whether it runs the entry point of Inductor's code, whose file is named by a hash."""
    return frame.f_code.co_name == "call" and re.search(r"c[a-z2-7]{40,}\.py$", frame.f_code.co_filename) is not None
