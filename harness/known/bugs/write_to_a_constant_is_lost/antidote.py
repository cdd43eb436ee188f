from typing import Any

import torch
from torch.fx.passes import regional_inductor as regional

from harness.known.patches.patching import Patch, around
from harness.known.patches.the_pass import writes


def write_to_a_constant_is_lost() -> Patch:
    """A constant that is written stays outside, and is an input of the region."""

    def is_written(node: torch.fx.Node) -> bool:
        first_readers = [user for user in node.users if user.args[:1] == (node,)]
        return any(
            writes(each) or (getattr(each.target, "is_view", False) and is_written(each)) for each in first_readers
        )

    def scoop(original: Any, gm: torch.fx.GraphModule) -> Any:
        for node in filter(is_written, gm.graph.find_nodes(op="get_attr")):
            node.meta.pop("custom", None)
        return original(gm)

    return around(regional._RegionScooper, "scoop_regions", scoop)
