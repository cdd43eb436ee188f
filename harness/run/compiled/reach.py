"""Which of Inductor's rewrite rules, decompositions and lowerings a case reaches, and with what."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch._inductor import decomposition, lowering, pattern_matcher
from torch._inductor.fx_passes import joint_graph, post_grad
from torch._inductor.graph import GraphLowering
from torch.fx.experimental import proxy_tensor

from harness.known.patches.patching import around, together
from harness.known.patches.switches import name_of, op_name, rule_of


@contextlib.contextmanager
def noting_what_is_reached() -> Iterator[set[str]]:
    """Each is a part's name as a suspect, and then the types and layouts of its operands."""
    reached: set[str] = set()

    def apply(original: Any, entry: Any, match: Any, *args: Any) -> Any:
        inputs = [each for node in match.nodes for each in node.all_input_nodes if each not in match.nodes]
        operands, last = _described(inputs), match.output_node()
        readers, result = list(last.users), original(entry, match, *args)
        if list(last.users) != readers:  # a rule may look at its match and leave it
            reached.add(f"{name_of(rule_of(entry))} {operands}")
        return result

    def lower(original: Any, graph: Any, *args: Any) -> Any:
        for node in graph.module.graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload):
                reached.add(f"lowering.{op_name(node.target)} {_described(node.all_input_nodes)}")
        return original(graph, *args)

    def decompose(original: Any, mode: Any, op: Any, args: Any, kwargs: Any) -> Any:
        result = original(mode, op, args, kwargs)
        if result is not NotImplemented and op in decomposition.decompositions:
            reached.add(f"decomposition.{op_name(op)} {_described(args)}")
        return result

    rules = (around(each, "apply", apply) for each in pattern_matcher.PatternEntry.__subclasses__())
    with together(*rules, around(GraphLowering, "run", lower), around(proxy_tensor, "maybe_handle_decomp", decompose)):
        yield reached


def _described(operands: Iterable[Any]) -> str:
    values = (each.meta.get("val") if isinstance(each, torch.fx.Node) else each for each in operands)
    tensors = filter(torch.is_tensor, values)
    return ", ".join(sorted({f"{str(each.dtype).removeprefix('torch.')} {_layout(each)}" for each in tensors}))


def _layout(tensor: torch.Tensor) -> str:
    """It must not compare a symbol, which would add a guard."""
    if tensor.layout != torch.strided or not all(type(each) is int for each in (*tensor.shape, *tensor.stride())):
        return "dynamic"
    if not (tensor.dim() and tensor.numel()):
        return "empty" if tensor.dim() else "scalar"
    return "contiguous" if tensor.is_contiguous() else "expanded" if 0 in tensor.stride() else "strided"


def parts_of_inductor() -> Iterator[list[str]]:
    """All that there are to reach. Torch registers its rules on first use, so something must have been compiled."""
    tables = [*vars(joint_graph).values(), *joint_graph.pass_patterns, *post_grad.pass_patterns]
    passes = [each for each in tables if isinstance(each, pattern_matcher.PatternMatcherPass)]
    entries = (entry for each in passes for entries in each.patterns.values() for entry in entries)
    names = {name_of(rule_of(each)) for each in entries}
    lowered = (op for op, function in lowering.lowerings.items() if not hasattr(function, "_is_fallback_handler"))
    for kind, ops in (("lowering", lowered), ("decomposition", decomposition.decompositions)):
        names |= {f"{kind}.{op_name(op)}" for op in ops if isinstance(op, torch._ops.OpOverload)}
    yield sorted(names)
