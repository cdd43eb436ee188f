"""Graph modules, and the conventions for calling what a pass returns."""

from typing import Any

import torch
from torch.fx._lazy_graph_module import _LazyGraphModule as LazyGraphModule

__all__ = ["LazyGraphModule"]


def is_boxed(compiled: Any) -> bool:
    return getattr(compiled, "_boxed_call", False)


def call_compiled(compiled: Any, arguments: list[Any]) -> Any:
    """Call what a pass returned, in the convention that it asks for."""
    return compiled(arguments) if is_boxed(compiled) else compiled(*arguments)


def boxed(function: Any) -> Any:
    function._boxed_call = True
    return function


def graph_module_in(compiled: Any) -> torch.fx.GraphModule | None:
    inner = getattr(compiled, "_graph_module", compiled)
    return inner if isinstance(inner, torch.fx.GraphModule) else None
