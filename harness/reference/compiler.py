"""The pass, and a `torch.compile` backend round it."""

import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import torch
from torch.fx import GraphModule, Node

from harness.reference import internals
from harness.reference.cse import min_cut_partition
from harness.reference.cutting import cut, frozen

KEY = "compile_with_inductor"


def compile_fx_annotated_nodes_with_inductor(gm: GraphModule, *example_args: Any, example_inputs: Any = ()) -> Any:
    """Compile the nodes marked `compile_with_inductor`, and leave the rest to run as they are.

    As with torch's pass, the result takes one list if a region was found, and plain arguments otherwise. Example
    inputs are taken as torch's pass takes them, and not needed.
    """
    internals.fill_in_replayed_draws(gm)
    calls = cut(gm, _label, _blocks(gm), spare_memory=True)
    for _, call in calls:
        _compile(call)
    for owner in {call.graph.owning_module for _, call in calls} - {gm}:
        assert owner is not None
        owner.recompile()
    return internals.as_result(gm, boxed=bool(calls))


def aot_eager_regional_inductor(partitioner: str | Callable[..., Any] = "default") -> Callable[..., Any]:
    """A `torch.compile` backend. `partitioner` is "default", "min_cut" or a partition function."""
    named = {"default": internals.default_partition, "min_cut": min_cut_partition}
    if isinstance(partitioner, str) and partitioner not in named:
        raise ValueError(f"partitioner must be 'default', 'min_cut' or a function, not {partitioner!r}")

    def compiler(gm: GraphModule, example_inputs: Any) -> Any:
        compiled = compile_fx_annotated_nodes_with_inductor(gm, example_inputs)
        return internals.as_result(compiled) if isinstance(compiled, GraphModule) else compiled

    partition = named[partitioner] if isinstance(partitioner, str) else partitioner
    return internals.aot_autograd(fw_compiler=compiler, bw_compiler=compiler, partition_fn=partition)


def _options(node: Node) -> Mapping[str, Any]:
    """Only the key's presence asks for compiling. Any value but a dict has no options."""
    value = internals.annotations(node).get(KEY)
    return value if isinstance(value, Mapping) else {}


def _label(node: Node) -> Hashable | None:
    if KEY not in internals.annotations(node):
        return None
    options = _options(node)
    return (
        "inductor_region" in options,
        frozen(options.get("inductor_region")),
        frozen(options.get("inductor_configs") or {}),
    )


def _blocks(gm: GraphModule) -> Callable[[Node], Hashable | None]:
    """Merging the recomputation of two blocks would keep both alive at once, which checkpointing is there to avoid."""
    nodes = gm.graph.nodes
    if not any(node.meta.get("partitioner_tag") == "is_backward" and node.op != "get_attr" for node in nodes):
        return lambda node: None
    return internals.checkpointed_block


def _compile(call: Node) -> None:
    owner = call.graph.owning_module
    assert owner is not None
    region = internals.attribute(owner, call.target)
    members = [node for node in region.graph.nodes if node.op.startswith("call_")]
    # Arithmetic on sizes alone gives Inductor nothing to compile.
    if not any(isinstance(value, torch.Tensor) for node in region.graph.nodes for value in internals.values_in(node)):
        return
    configs = next(_options(node) for node in members if _label(node)).get("inductor_configs") or {}
    examples = [node.meta["val"] for node in region.graph.find_nodes(op="placeholder")]
    compiled = internals.compile_with_inductor(region, examples, configs)

    # A graph can call only a function. Torch's graph pickler finds the compiled region under `__wrapped__`.
    @functools.wraps(compiled, updated=())
    def compiled_region(*arguments: Any) -> Any:
        return compiled(*arguments)

    with call.graph.inserting_before(call):
        replacement = call.graph.call_function(compiled_region, call.args)
    replacement.meta = call.meta
    call.replace_all_uses_with(replacement)
    call.graph.erase_node(call)
    delattr(owner, str(call.target))
