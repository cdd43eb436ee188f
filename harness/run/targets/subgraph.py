"""A pass that compiles `nested_compile_region`s, as torch's `regional_inductor_invoke_subgraph` does."""

from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from functorch.compile import make_boxed_func
from torch._inductor import compile_fx

from harness.core.graphs import Request
from harness.run.compat.annotations import nested_compiler
from harness.run.targets import Target


def replacing_inductor(compile_region: Callable[..., Any]) -> Any:
    def compile_fx_inner(*args: Any, **kwargs: Any) -> Any:
        region = compile_region(*args, **kwargs)
        return make_boxed_func(lambda *inputs: region(*inputs))

    return mock.patch.object(compile_fx, "compile_fx_inner", compile_fx_inner)


def _inductor() -> Callable[..., Any]:
    compile_fx_inner = compile_fx.compile_fx_inner

    def compile_region(*args: Any, **kwargs: Any) -> Callable[..., Any]:
        boxed = compile_fx_inner(*args, **kwargs)
        return lambda *inputs: boxed(list(inputs))

    return compile_region


def _request_of(node: torch.fx.Node) -> Request | None:
    return None if nested_compiler(node) is None else Request(node.name)


TARGET = Target(_request_of, _inductor, replacing_inductor, reads_marks=False)
