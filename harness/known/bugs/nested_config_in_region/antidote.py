from typing import Any

import torch
from torch.fx import GraphModule

from harness.known.patches.patching import Patch, around
from harness.repro.regions import annotations_of


def nested_config_in_region() -> Patch:
    """A region is compiled with the options of the nested compile regions in it, for lack of a finer way."""

    def compile_region(original: Any, region: GraphModule, *args: Any, **kwargs: Any) -> Any:
        patches: dict[str, Any] = {}
        for node in region.graph.find_nodes(op="call_function", target=torch.ops.higher_order.invoke_subgraph):
            options = annotations_of(node).get("nested_region_config")
            side = "bw_compiler" if node.meta.get("partitioner_tag") == "is_backward" else "fw_compiler"
            patches.update(getattr(getattr(options, side, None), "keywords", {}).get("inductor_config_patches") or {})
        with torch._inductor.config.patch(patches):
            return original(region, *args, **kwargs)

    return around(torch._inductor, "standalone_compile", compile_region)
