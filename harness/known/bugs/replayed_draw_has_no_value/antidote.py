from typing import Any

from torch._functorch import partitioners
from torch.fx import GraphModule

from harness.known.patches.patching import Patch, around


def replayed_draw_has_no_value() -> Patch:
    """The op that replays a draw gets that draw's fake value."""

    def functionalize(
        original: Any, joint: GraphModule, forward: GraphModule, backward: GraphModule, *args: Any
    ) -> Any:
        values = {node: node.meta.get("val") for node in backward.graph.nodes}
        graphs = original(joint, forward, backward, *args)
        replaced = [node for node in values if node._erased]
        replays = [node for node in backward.graph.nodes if node.name.startswith("run_with_rng_state")]
        for old, new in zip(replaced, replays):
            new.meta["val"] = values[old]
        return graphs

    return around(partitioners, "functionalize_rng_ops", functionalize)
