from typing import Any

import torch
from torch._functorch import partitioners
from torch.utils.checkpoint import CheckpointPolicy

from harness.known.patches.patching import Patch, around


def budget_overrides_must_save() -> Patch:
    """What a policy saves is saved, whatever the budget."""

    def choose(original: Any, graph: torch.fx.Graph, *args: Any, **kwargs: Any) -> list[torch.fx.Node]:
        saved = list(original(graph, *args, **kwargs))
        by_policy = (node for node in graph.nodes if node.meta.get("recompute") == CheckpointPolicy.MUST_SAVE)
        return saved + [node for node in by_policy if node not in saved and torch.is_tensor(node.meta.get("val"))]

    return around(partitioners, "choose_saved_values_set", choose)
