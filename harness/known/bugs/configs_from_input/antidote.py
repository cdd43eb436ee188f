from typing import Any

from torch.fx import GraphModule
from torch.fx.passes import regional_inductor as regional

from harness.known.patches.patching import Patch, around


def configs_from_input() -> Patch:
    """A region's placeholders lose the annotations of the ops that feed them."""

    def compile_regions(original: Any, gm: GraphModule, prefix: str) -> GraphModule:
        for name, region in gm.named_children():
            if name.startswith(prefix):
                for node in region.graph.find_nodes(op="placeholder"):  # type: ignore[union-attr,operator]
                    node.meta = {key: value for key, value in node.meta.items() if key != "custom"}
        return original(gm, prefix)

    return around(regional, "_compile_submod", compile_regions)
