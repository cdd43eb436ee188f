from typing import Any

import torch
from torch._inductor import ir
from torch._inductor.graph import GraphLowering
from torch._inductor.virtualized import V
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._ordered_set import OrderedSet

from harness.known.patches.patching import Patch, around


def unbacked_output_layout() -> Patch:
    """An output whose strides depend on data gets them too."""

    def run_node(original: Any, graph: Any, node: torch.fx.Node) -> Any:
        result, strides = original(graph, node), graph.user_visible_output_strides.get(node)
        if not (strides and isinstance(result, ir.TensorBox) and free_unbacked_symbols(strides)):
            return result
        exact = [each.node.expr if isinstance(each, torch.SymInt) else each for each in strides]
        with ir.IRNode.current_origins(OrderedSet([node])), graph.set_current_node(node), V.set_current_node(node):
            copy = ir.ExternKernel.copy_input(result)
            ir.as_storage_and_layout(copy, exact_strides=exact)
        return copy

    return around(GraphLowering, "run_node", run_node)
