import copy
from typing import Any

from torch.fx import GraphModule
from torch.fx.passes import regional_inductor as regional

from harness.known.patches.patching import Patch, around


def subgraph_marked_and_unmarked() -> Patch:
    """A marked call gets its own copy of a body that an unmarked call uses too."""

    def scoop(original: Any, gm: GraphModule, *args: Any) -> GraphModule:
        attributes = gm.graph.find_nodes(op="get_attr")
        unmarked = {node.target for node in attributes if not regional._needs_inductor_compile(node)}
        for node in filter(regional._needs_inductor_compile, attributes):
            body = getattr(gm, node.target)
            if node.target in unmarked and isinstance(body, GraphModule):
                node.target += "_marked"
                gm.add_module(node.target, GraphModule(body, copy.deepcopy(body.graph)))
        return original(gm, *args)

    return around(regional._RegionScooper, "recursively_scoop_regions", scoop)
