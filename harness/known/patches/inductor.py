"""What the antidotes for Inductor share."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._inductor import decomposition, lowering, pattern_matcher
from torch._inductor.fx_passes import joint_graph, post_grad
from torch._inductor.graph import GraphLowering
from torch.fx import GraphModule

from harness.known.patches.patching import Patch, around, together
from harness.known.patches.switches import name_of, op_name, rule_of


def keeping_clones(is_kept: Callable[[torch.fx.Node], bool]) -> Patch:
    def remove(original: Any, graph: torch.fx.Graph) -> None:
        others = [node for node in graph.nodes if not (node.target is torch.ops.aten.clone.default and is_kept(node))]
        original(mock.Mock(wraps=graph, nodes=others))

    return around(post_grad, "remove_noop_ops", remove)


def is_written_by_a_custom_op(node: Any) -> bool:
    return any("auto_functionalized" in str(each.target) for each in node.all_input_nodes)


def reaches_the_output(node: torch.fx.Node) -> bool:
    views = [user for user in node.users if getattr(user.target, "is_view", False)]
    return any(user.op == "output" for user in node.users) or any(map(reaches_the_output, views))


def keeping_no_ops(is_kept: Callable[[torch.fx.Node], bool]) -> Patch:
    def find_nodes(original: Any, **query: Any) -> list[torch.fx.Node]:
        return [node for node in original(**query) if not is_kept(node)]

    def remove(original: Any, gm: GraphModule, *constants: Any) -> None:
        with around(gm.graph, "find_nodes", find_nodes):
            original(gm, *constants)

    return around(joint_graph, "remove_no_ops", remove)


@contextlib.contextmanager
def calling_the_kernel_of(op: Any) -> Iterator[None]:
    """Inductor neither decomposes this op nor generates code for it."""
    with mock.patch.dict(decomposition.decompositions), mock.patch.dict(lowering.lowerings):
        decomposition.decompositions.pop(op, None)
        lowering.lowerings[op] = lowering.fallback_handler(op, add_to_fallback_set=False)
        decomposition.fast_random_decomps.cache_clear()
        try:
            yield
        finally:
            decomposition.fast_random_decomps.cache_clear()


def calling_the_kernel_if(ops: str, condition: Callable[[torch.fx.Node], object]) -> Patch:
    """Inductor generates no code for a node of these ops, such as "amax amin", of which the condition holds."""

    def lower(original: Any, graph: Any, op: Any, args: Any, kwargs: Any) -> Any:
        if isinstance(op, torch._ops.OpOverload) and op_name(op) in ops.split() and condition(graph.current_node):
            return lowering.fallback_handler(op, add_to_fallback_set=False)(*args, **kwargs)
        return original(graph, op, args, kwargs)

    return around(GraphLowering, "call_function", lower)


@contextlib.contextmanager
def decomposing(op: Any, instead: Callable[..., Any]) -> Iterator[None]:
    """`instead` gets Inductor's own decomposition and then its arguments. It may return NotImplemented."""
    own = decomposition.decompositions[op]
    with mock.patch.dict(decomposition.decompositions, {op: lambda *args, **kwargs: instead(own, *args, **kwargs)}):
        decomposition.fast_random_decomps.cache_clear()
        try:
            yield
        finally:
            decomposition.fast_random_decomps.cache_clear()


def skipping_rules(names: str, condition: Callable[[Any], object]) -> Patch:
    """The rewrite rules whose names fit this regular expression leave a match alone if the condition holds of it."""

    def apply(original: Any, entry: Any, match: Any, *args: Any) -> Any:
        is_skipped = re.fullmatch(names, name_of(rule_of(entry))) and condition(match)
        return None if is_skipped else original(entry, match, *args)

    return together(*(around(each, "apply", apply) for each in pattern_matcher.PatternEntry.__subclasses__()))


def dtype_of(node: Any) -> torch.dtype:
    return node.meta["val"].dtype
