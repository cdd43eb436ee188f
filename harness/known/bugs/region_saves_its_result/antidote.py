from typing import Any

import torch
from torch._inductor import ir

from harness.known.patches.patching import Patch, around


def region_saves_its_result() -> Patch:
    """A subgraph returns a copy in place of a value that it has computed, and returns already."""

    def create(original: Any, subgraph: Any, *operands: Any) -> Any:
        graph = subgraph.graph_module.graph
        output = graph.output_node()
        results = list(output.args[0])
        for at, node in enumerate(results):
            if node in results[:at] and node and node.op != "placeholder" and torch.is_tensor(node.meta.get("val")):
                with graph.inserting_before(output):
                    results[at] = graph.call_function(torch.ops.aten.clone.default, (node,))
                results[at].meta["val"] = node.meta["val"]
        output.args = (tuple(results),)
        return original(subgraph, *operands)

    return around(ir.InvokeSubgraph, "create", create)
