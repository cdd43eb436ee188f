"""Faults in choosing what goes into which region."""

import copy
from typing import Any

import torch
from torch.fx import GraphModule
from torch.fx.passes.regional_inductor import regional_inductor

from tests.faults.planting import (
    KEY,
    before_the_pass,
    is_backward,
    is_marked,
    mark,
    marked,
    ops,
    options,
    region_calls,
    unmark,
    whole_pass,
)


def _without(gm: GraphModule, option: str) -> None:
    for node in (each for each in gm.graph.nodes if is_marked(each)):
        mark(node, {key: value for key, value in options(node).items() if key != option})


@whole_pass("placement")
def compiles_nothing(gm: GraphModule, example_inputs: Any) -> Any:
    return gm


@whole_pass("placement")
def runs_the_original(gm: GraphModule, example_inputs: Any) -> Any:
    """It compiles the right regions, in a copy that it then forgets."""
    regional_inductor(GraphModule(gm, copy.deepcopy(gm.graph)), example_inputs)
    return lambda *args: gm(*args)


@whole_pass("placement")
def compiles_regions_again(gm: GraphModule, example_inputs: Any) -> Any:
    result = regional_inductor(gm, example_inputs)
    if result is gm and region_calls(gm):
        gm.graph.set_codegen(torch.fx.CodeGen())
        for node in region_calls(gm):
            mark(node)
        return regional_inductor(gm, example_inputs)
    return result


@before_the_pass("placement")
def compiles_everything(gm: GraphModule) -> None:
    for node in ops(gm):
        if not is_marked(node):
            mark(node)


@before_the_pass("placement")
def skips_the_backward(gm: GraphModule) -> None:
    for node in marked(gm) if is_backward(gm) else ():
        unmark(node)


@before_the_pass("placement")
def takes_false_for_no_mark(gm: GraphModule) -> None:
    for node in marked(gm):
        if node.meta["custom"][KEY] is False or node.meta["custom"][KEY] is None:
            unmark(node)


@before_the_pass("placement")
def compiles_any_annotation(gm: GraphModule) -> None:
    for node in ops(gm):
        if node.meta.get("custom") and not is_marked(node):
            mark(node)


@before_the_pass("placement")
def absorbs_views(gm: GraphModule) -> None:
    for node in ops(gm):
        source: Any = node.all_input_nodes[0] if node.all_input_nodes else None
        if node.target.is_view and not is_marked(node) and source.op != "placeholder" and is_marked(source):
            mark(node, source.meta["custom"][KEY])


@before_the_pass("placement")
def skips_a_lone_op(gm: GraphModule) -> None:
    if len(nodes := marked(gm)) == 1:
        unmark(nodes[0])


@before_the_pass("placement")
def skips_recomputed_ops(gm: GraphModule) -> None:
    for node in marked(gm) if is_backward(gm) else ():
        if "ac_graph_id" in node.meta:
            unmark(node)


@before_the_pass("placement")
def skips_subgraph_bodies(gm: GraphModule) -> None:
    for body in gm.children():
        for node in marked(body) if isinstance(body, GraphModule) else ():
            unmark(node)


@before_the_pass("placement")
def skips_recomputed_ops_with_a_second_key(gm: GraphModule) -> None:
    """Needs checkpointing, gradients and another key at once."""
    for node in marked(gm) if is_backward(gm) else ():
        if "ac_graph_id" in node.meta and len(node.meta["custom"]) > 1:
            unmark(node)


@before_the_pass("regions")
def ignores_region_ids(gm: GraphModule) -> None:
    _without(gm, "inductor_region")


@before_the_pass("regions")
def takes_id_zero_for_no_id(gm: GraphModule) -> None:
    for node in marked(gm):
        if options(node).get("inductor_region") == 0:
            mark(node, {key: value for key, value in options(node).items() if key != "inductor_region"})


@before_the_pass("regions")
def takes_the_integer_for_an_id(gm: GraphModule) -> None:
    for node in marked(gm):
        if type(value := node.meta["custom"][KEY]) is int and value:
            mark(node, {"inductor_region": ("integer", value)})


@before_the_pass("regions")
def drops_configs_in_the_backward(gm: GraphModule) -> None:
    if is_backward(gm):
        _without(gm, "inductor_configs")


@before_the_pass("regions")
def leaks_configs(gm: GraphModule) -> None:
    for node in marked(gm):
        for name, value in options(node).get("inductor_configs", {}).items():
            setattr(torch._inductor.config, name, value)


@before_the_pass("regions")
def splits_after_32_ops(gm: GraphModule) -> None:
    for at, node in enumerate(marked(gm)):
        if at >= 32 and "inductor_region" not in options(node):
            mark(node, {**options(node), "inductor_region": "the rest"})


@before_the_pass("regions")
def merges_only_neighbours(gm: GraphModule) -> None:
    stretch = 0
    for node in gm.graph.nodes:
        if node.op == "call_function" and not is_marked(node):
            stretch += 1
        elif node.op == "call_function":
            mark(node, {**options(node), "inductor_region": (options(node).get("inductor_region", ()), stretch)})
