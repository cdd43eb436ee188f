from typing import Any

import torch
from torch._inductor import ir
from torch._inductor.graph import GraphLowering
from torch._inductor.virtualized import V
from torch.utils._ordered_set import OrderedSet

from harness.known.patches.patching import Patch, around


def view_output_layout() -> Patch:
    """An output that is a view gets its very strides, and not only their order."""

    def run_node(original: Any, graph: Any, node: torch.fx.Node) -> Any:
        result, strides = original(graph, node), graph.user_visible_output_strides.get(node)
        if not (strides and isinstance(result, ir.TensorBox)):
            return result
        if not (isinstance(result.data, ir.BaseView) or getattr(node.target, "is_view", False)):
            return result
        with ir.IRNode.current_origins(OrderedSet([node])), graph.set_current_node(node), V.set_current_node(node):
            return ir.ExternKernel.require_exact_strides(result, strides)

    return around(GraphLowering, "run_node", run_node)
