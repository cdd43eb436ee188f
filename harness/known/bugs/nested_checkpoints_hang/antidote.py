import importlib
import weakref
from typing import Any

from torch.fx import GraphModule

from harness.known.patches.patching import Patch, around


def nested_checkpoints_hang() -> Patch:
    """Each graph is searched for subgraphs to inline once, not once for every path that leads to it."""
    done: weakref.WeakSet[GraphModule] = weakref.WeakSet()

    def inline(original: Any, gm: GraphModule, *args: Any) -> None:
        if gm not in done:
            done.add(gm)
            original(gm, *args)

    module = importlib.import_module("torch._higher_order_ops.passes.inline_invoke_subgraph")
    return around(module, "inline_single_use_recursive", inline)
