"""Torch's control flow, run as plain Python."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch._higher_order_ops.cond import CondOp
from torch._higher_order_ops.flex_attention import math_attention
from torch._higher_order_ops.map import MapImpl
from torch._higher_order_ops.scan import ScanOp
from torch._higher_order_ops.while_loop import WhileLoopOp
from torch.nn.attention import flex_attention

FLEX_BACKWARD = "flex attention's backward"


@contextlib.contextmanager
def plain_control_flow(used: set[str], plain_flex: bool, other_branches: bool = False) -> Iterator[None]:
    """Run cond, while_loop, scan and map as the Python that they stand for. Torch's eager versions trace."""

    def cond(_: Any, predicate: Any, then: Any, otherwise: Any, operands: Any, **__: Any) -> Any:
        return (then if bool(predicate) != other_branches else otherwise)(*operands)

    def while_loop(_: Any, test: Any, body: Any, carried: Any, extra: Any, **__: Any) -> Any:
        first = carried
        while test(*carried, *extra):
            carried = body(*carried, *extra)
        if any(getattr(end, "requires_grad", False) and not start.requires_grad for start, end in zip(first, carried)):
            used.add("a carry that gains a gradient")
        return carried

    def scan(_: Any, combine: Any, carried: Any, xs: Any, additional_inputs: Any, **__: Any) -> Any:
        rows = []
        for step in range(len(xs[0])):
            results = list(combine(*carried, *(x[step] for x in xs), *additional_inputs))
            results = torch.utils._pytree.tree_leaves(results)
            carried, row = results[: len(carried)], results[len(carried) :]
            rows.append(row)
        stacked = [None if column[0] is None else torch.stack(column) for column in zip(*rows)]
        return (*carried, *stacked)

    def map_rows(_: Any, body: Any, xs: Any, extra: Any, **__: Any) -> Any:
        rows = [body(*(x[row] for x in xs), *extra) for row in range(len(xs[0]))]
        return torch.utils._pytree.tree_map(lambda *column: torch.stack(column), *rows)

    def flex(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *rest: Any) -> Any:
        """Untraced, its own backward would miss the tensors that `score_mod` captures."""
        if not (torch.is_grad_enabled() and any(each.requires_grad for each in (query, key, value))):
            return flex_op(query, key, value, *rest)
        used.add(FLEX_BACKWARD)
        return math_attention(query, key, value, *rest)

    flex_op = flex_attention.flex_attention_hop
    with (
        _calling_without_tracing(used),
        # Otherwise it compiles itself even in eager, which it cannot do while ops are watched.
        mock.patch.object(flex_attention, "_FLEX_ATTENTION_DISABLE_COMPILE_DEBUG", plain_flex),
        mock.patch.object(CondOp, "__call__", cond),
        mock.patch.object(WhileLoopOp, "__call__", while_loop),
        mock.patch.object(ScanOp, "__call__", scan),
        mock.patch.object(MapImpl, "__call__", map_rows),
        mock.patch.object(flex_attention, "flex_attention_hop", flex if plain_flex else flex_op),
    ):
        yield


def _calling_without_tracing(used: set[str]) -> contextlib.AbstractContextManager[Any]:
    def is_control_flow(function: Any) -> bool:
        package, _, name = str(getattr(function, "__module__", "")).rpartition(".")
        if package == "torch._higher_order_ops" and name in ("cond", "while_loop", "scan", "map"):
            used.add(name)
            return True
        return False

    utilities, compile_function = sys.modules["torch._higher_order_ops.utils"], torch.compile
    compile_and_call = getattr(utilities, "_hop_compile_and_call", None)

    def call(function: Any, args: Any, kwargs: Any = None) -> Any:
        if compile_and_call and not is_control_flow(function):
            return compile_and_call(function, args, kwargs)
        return function(*args, **(kwargs or {}))

    def compile_others(model: Any = None, **options: Any) -> Any:
        return model if is_control_flow(model) else compile_function(model, **options)

    if compile_and_call:
        return mock.patch.object(utilities, "_hop_compile_and_call", call)
    return mock.patch.object(torch, "compile", compile_others)  # torch 2.11
