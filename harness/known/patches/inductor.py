"""What the antidotes for Inductor share."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._inductor import decomposition, lowering
from torch._inductor.fx_passes import joint_graph, post_grad
from torch.fx import GraphModule

from harness.known.patches.patching import Patch, around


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


def calling_the_kernel_if(op: Any, condition: Callable[..., bool]) -> Patch:
    """Inductor generates no code for this op where the condition holds of its arguments."""
    generate, call_the_kernel = lowering.lowerings[op], lowering.fallback_handler(op, add_to_fallback_set=False)

    def lower(*args: Any) -> Any:
        return (call_the_kernel if condition(*args) else generate)(*args)

    return mock.patch.dict(lowering.lowerings, {op: lower})
