from typing import Any

import torch
from torch._inductor import ir

from harness.known.patches.patching import Patch, around


def subgraph_returns_its_input() -> Patch:
    """A subgraph returns a copy in place of one of its inputs."""

    def create(original: Any, subgraph: Any, *operands: Any) -> Any:
        graph = subgraph.graph_module.graph
        output = graph.output_node()
        for node in output.all_input_nodes:
            if node.op == "placeholder" and torch.is_tensor(node.meta.get("val")):
                with graph.inserting_before(output):
                    clone = graph.call_function(torch.ops.aten.clone.default, (node,))
                clone.meta["val"] = node.meta["val"]
                output.replace_input_with(node, clone)
        return original(subgraph, *operands)

    return around(ir.InvokeSubgraph, "create", create)
