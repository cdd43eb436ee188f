from typing import Any

from torch.fx import GraphModule, Node
from torch.fx.passes import regional_inductor_invoke_subgraph as sibling

from harness.known.patches.patching import Patch, around


def sibling_pass_inference_options() -> Patch:
    """A call that no partitioner has tagged counts as a forward's."""

    def compile_body(original: Any, gm: GraphModule, body: str, calls: list[Node]) -> GraphModule:
        for node in calls:
            node.meta.setdefault("partitioner_tag", "is_forward")
        return original(gm, body, calls)

    return around(sibling, "_compile_submod", compile_body)
