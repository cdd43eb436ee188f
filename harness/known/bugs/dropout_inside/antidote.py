from typing import Any

from torch._functorch import partitioners
from torch.fx import Node

from harness.known.patches.partitioning import is_random
from harness.known.patches.patching import Patch, around


def dropout_inside() -> Patch:
    """The forward's random ops are dropped from the backward, where nothing reads them."""

    def must_stay(node: Node) -> bool:
        return node.is_impure(impure_random=node.meta.get("partitioner_tag") == "is_backward")

    def extract(original: Any, *args: Any, **kwargs: Any) -> Any:
        forward, backward = original(*args, **kwargs)
        if any(map(is_random, backward.graph.nodes)):
            backward.graph.eliminate_dead_code(must_stay)
            backward.recompile()
        return forward, backward

    return around(partitioners, "_extract_fwd_bwd_modules", extract)
