from typing import Any

import torch
from torch._inductor.fx_passes import post_grad

from harness.known.patches.patching import Patch, around


def swap_loses_its_copy() -> Patch:
    """No op is taken for a no-op in a graph that writes to several inputs."""

    def remove(original: Any, graph: torch.fx.Graph) -> None:
        if len(graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default)) < 2:
            original(graph)

    return around(post_grad, "remove_noop_ops", remove)
