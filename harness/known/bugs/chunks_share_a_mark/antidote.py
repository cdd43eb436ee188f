import itertools
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.passes import regional_inductor as regional
from torch.fx.passes.infra import partitioner

from harness.known.patches.patching import Patch, around
from harness.known.patches.the_pass import scoop_only


def chunks_share_a_mark() -> Patch:
    """Before a mark starts, each partition that is done with 64 KiB is fused, so that no later op joins it."""
    done: set[str] = set()  # values that no later op reads

    def frees_much(nodes: Any) -> bool:
        touched = {each for node in nodes for each in (node, *node.all_input_nodes) if each.op != "placeholder"}
        freed = [each.meta.get("val") for each in touched if each.name in done]
        sizes = [each.numel() * each.element_size() for each in freed if isinstance(each, torch.Tensor)]
        return sum(size if isinstance(size, int) else size.node.hint or 0 for size in sizes) >= 64 * 1024

    def propose(original: Any, self: Any) -> Any:
        return [each for each in original(self) if frees_much(each.nodes)]

    def mark_of(node: Node) -> Any:
        return [node.meta["custom"]["compile_with_inductor"]] if regional._needs_inductor_compile(node) else None

    def scoop(original: Any, gm: GraphModule) -> GraphModule:
        nodes = list(gm.graph.nodes)
        stretches = [(mark, {node.name for node in run}) for mark, run in itertools.groupby(nodes, mark_of)]
        later = {node.name for node in nodes}
        waiting: set[str] = set()
        for mark, names in stretches:
            done.clear()
            done.update(node.name for node in gm.graph.nodes if later.isdisjoint(each.name for each in node.users))
            if mark and frees_much([node for node in gm.graph.nodes if node.name in waiting]):
                with around(partitioner.CapabilityBasedPartitioner, "propose_partitions", propose):
                    scoop_only(original, gm, waiting)
                waiting &= {node.name for node in gm.graph.nodes}
            later -= names
            if mark:
                waiting |= names
        scoop_only(original, gm, waiting)
        return gm

    return around(regional._RegionScooper, "scoop_regions", scoop)
