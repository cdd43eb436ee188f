from typing import Any

import torch
from torch._inductor import ir
from torch._inductor.graph import GraphLowering

from harness.known.patches.patching import Patch, around


def slice_from_a_tensor_of_a_copy() -> Patch:
    """The operand's layout is fixed before such a slice is taken."""

    def lower(original: Any, graph: Any, op: Any, args: Any, kwargs: Any) -> Any:
        if op is torch.ops.aten.slice.Tensor and graph.current_node.meta.get("unbacked_bindings"):
            strides = graph.current_node.args[0].meta["val"].stride()
            args = ir.ExternKernel.require_exact_strides(args[0], strides), *args[1:]
        return original(graph, op, args, kwargs)

    return around(GraphLowering, "call_function", lower)
