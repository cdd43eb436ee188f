import operator
from typing import Any

from torch.fx import GraphModule, Node
from torch.fx.passes import regional_inductor as regional

from harness.known.patches.patching import Patch, around
from harness.known.patches.the_pass import scoop_in_rounds
from harness.repro.regions import annotations_of


def configs_of(node: Node) -> str:
    value = node.meta["custom"]["compile_with_inductor"]
    return repr(sorted(value.get("inductor_configs", {}).items())) if isinstance(value, dict) else "[]"


def two_configs() -> Patch:
    """Ops with different configs are partitioned apart. A `getitem` cannot leave its op, so it gets that op's."""

    def scoop(original: Any, gm: GraphModule) -> GraphModule:
        for item in gm.graph.find_nodes(op="call_function", target=operator.getitem):
            pair = item, item.all_input_nodes[0]
            if all(map(regional._needs_inductor_compile, pair)) and configs_of(pair[0]) != configs_of(pair[1]):
                item.meta["custom"] = dict(annotations_of(pair[1]))
        return scoop_in_rounds(original, gm, configs_of)

    return around(regional._RegionScooper, "scoop_regions", scoop)
