from typing import Any

import torch
from torch._inductor import compile_fx
from torch.fx import GraphModule

from harness.known.patches.patching import Patch, around


def strided_operand_layout() -> Patch:
    """Inductor keeps the output strides of the graph that it was given, not those of its own second trace."""

    def compile_graph(original: Any, gm: GraphModule, *args: Any, **kwargs: Any) -> Any:
        values = [
            getattr(node, "meta", {}).get("val")
            for node in torch.utils._pytree.tree_leaves(gm.graph.output_node().args)
        ]

        def record(record_traced: Any, traced: GraphModule) -> None:
            record_traced(traced)
            strides = traced.graph.output_node().meta["original_output_strides"]
            # Inputs that were written come first, so the two lists are lined up from their ends.
            for position, value in zip(reversed(range(len(strides))), reversed(values)):
                if torch.is_tensor(value) and strides[position] is not None and len(strides[position]) == value.dim():
                    strides[position] = value.stride()

        with around(compile_fx, "_recursive_record_original_output_strides", record):
            return original(gm, *args, **kwargs)

    return around(compile_fx, "compile_fx", compile_graph)
