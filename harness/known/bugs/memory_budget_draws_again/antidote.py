import operator
from typing import Any

import torch
from torch._functorch import partitioners
from torch.fx import Node

from harness.known.patches.partitioning import is_random
from harness.known.patches.patching import Patch, around


def memory_budget_draws_again() -> Patch:
    """What a random op gives is saved, whatever the budget."""

    def choose(original: Any, graph: torch.fx.Graph, node_info: Any, *args: Any, **kwargs: Any) -> list[Node]:
        saved = list(original(graph, node_info, *args, **kwargs))
        for node in filter(is_random, node_info.required_fw_nodes):
            if not partitioners.must_recompute(node):
                items = [user for user in node.users if user.target is operator.getitem]
                saved += [each for each in items or [node] if each not in saved and torch.is_tensor(each.meta["val"])]
        return saved

    return around(partitioners, "choose_saved_values_set", choose)
