"""Faults in building a region and joining it to the graph."""

from typing import Any

import torch
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch.fx import GraphModule, Node

from tests.faults.planting import at_the_compiler, ops

aten = torch.ops.aten


def _alike(first: Any, second: Any) -> bool:
    one, other = (each.meta.get("val") for each in (first, second))
    tensors = isinstance(one, torch.Tensor) and isinstance(other, torch.Tensor)
    return tensors and (str(one.shape), one.dtype, str(one.stride())) == (
        str(other.shape),
        other.dtype,
        str(other.stride()),
    )


def _inputs(region: GraphModule) -> list[Node]:
    return list(region.graph.find_nodes(op="placeholder"))


@at_the_compiler("values")
def swaps_two_outputs(region: GraphModule, examples: list[Any]) -> None:
    output = region.graph.output_node()
    results: Any = output.args[0]
    if len(results) > 1 and _alike(*results[:2]):
        output.args = ((results[1], results[0], *results[2:]),)


@at_the_compiler("values")
def misreads_the_ninth_input(region: GraphModule, examples: list[Any]) -> None:
    if len(inputs := _inputs(region)) > 8 and _alike(inputs[7], inputs[8]):
        inputs[8].replace_all_uses_with(inputs[7])


@at_the_compiler("values")
def skips_the_fortieth_op(region: GraphModule, examples: list[Any]) -> None:
    for node in ops(region)[39:40]:
        if node.all_input_nodes and _alike(node, node.all_input_nodes[0]):
            node.replace_all_uses_with(node.all_input_nodes[0])


@at_the_compiler("values")
def drops_alpha(region: GraphModule, examples: list[Any]) -> None:
    for node in ops(region):
        node.kwargs = {key: value for key, value in node.kwargs.items() if key != "alpha"}


@at_the_compiler("values")
def merges_ops_with_other_scalars(region: GraphModule, examples: list[Any]) -> None:
    first: dict[Any, Node] = {}
    for node in ops(region):
        twin = first.setdefault((node.target, *node.all_input_nodes), node)
        if twin is not node and torch.Tag.pointwise in node.target.tags and _alike(node, twin):
            node.replace_all_uses_with(twin)


@at_the_compiler("values")
def reduces_over_the_wrong_negative_dim(region: GraphModule, examples: list[Any]) -> None:
    for node in ops(region):
        if node.target in (aten._softmax.default, aten._log_softmax.default, aten.cumsum.default) and node.args[1] < 0:
            node.update_arg(1, 0)


@at_the_compiler("gradients")
def mixes_up_operands_of_a_backward_op(region: GraphModule, examples: list[Any]) -> None:
    for node in ops(region):
        if node.target in (aten.tanh_backward.default, aten.sigmoid_backward.default):
            node.args = node.args[::-1]


@at_the_compiler("effects")
def drops_writes_that_nothing_reads(region: GraphModule, examples: list[Any]) -> None:
    for node in reversed(ops(region)):
        if not node.users and node.target._schema.is_mutable and node not in region.graph.output_node().all_input_nodes:
            region.graph.erase_node(node)


@at_the_compiler("effects")
def loses_a_write(region: GraphModule, examples: list[Any]) -> None:
    for node in [each for each in ops(region) if each.target._schema.is_mutable][:1]:
        node.replace_all_uses_with(node.args[0])
        region.graph.erase_node(node)


@at_the_compiler("repeat")
def bakes_in_sizes(region: GraphModule, examples: list[Any]) -> None:
    for node in region.graph.nodes:
        hint = getattr(getattr(node.meta.get("val"), "node", None), "hint", None)
        for user in [each for each in node.users if type(hint) is int and each.op != "output"]:
            user.args = tuple(hint if each is node else each for each in user.args)


@at_the_compiler("runs")
def refuses_a_zero_dim_input(region: GraphModule, examples: list[Any]) -> None:
    for each in examples:
        if isinstance(each, torch.Tensor):
            each.shape[0]


@at_the_compiler("runs")
def divides_by_the_element_count(region: GraphModule, examples: list[Any]) -> None:
    for each in examples:
        if isinstance(each, torch.Tensor) and type(each.numel()) is int:
            1024 // each.numel()


@at_the_compiler("runs", stage="inductor")
def compiles_for_contiguous_inputs(region: GraphModule, examples: list[Any]) -> None:
    for at, each in enumerate(examples):
        if isinstance(each, torch.Tensor):
            with each.fake_mode:  # type: ignore[attr-defined]
                examples[at] = each.new_empty(each.shape)


@at_the_compiler("gradients", stage="inductor")
def lowers_cos_through_float16(region: GraphModule, examples: list[Any]) -> dict[str, Any]:
    """Only Inductor's code is wrong, so only the float64 bound can catch it."""
    return {"post_grad_custom_post_pass": _RoundCosines()}


class _RoundCosines(CustomGraphPass):
    def __call__(self, graph: torch.fx.Graph) -> None:
        _round_cosines(graph)

    def uuid(self) -> str:
        return "round cosines"


def _round_cosines(graph: torch.fx.Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=aten.cos.default):
        users, last = list(node.users), node
        # Inductor drops a cast to float16 and back, so this keeps float16's 11 bits by arithmetic.
        for target, extra in ((aten.mul.Tensor, (2048,)), (aten.round.default, ()), (aten.div.Tensor, (2048,))):
            with graph.inserting_after(last):
                last = graph.call_function(target, (last, *extra))
            last.meta["val"] = node.meta["val"]
        for user in users:
            user.replace_input_with(node, last)
