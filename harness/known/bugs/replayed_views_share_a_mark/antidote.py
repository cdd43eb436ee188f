from typing import Any

import torch
from torch.fx import traceback

from harness.known.patches.patching import Patch, around
from harness.repro.regions import annotations_of


def replayed_views_share_a_mark() -> Patch:
    """A view that is made again has the annotations of the last such view that the program asked for."""

    def create_node(original: Any, *args: Any, **kwargs: Any) -> torch.fx.Node:
        node = original(*args, **kwargs)
        if traceback.get_current_replay_node() is not None and getattr(node.target, "is_view", False):
            node.meta["is_replayed"] = True
            alike = node.graph.find_nodes(op="call_function", target=node.target)
            for first in (
                each for each in alike if each.args[1:] == node.args[1:] and not each.meta.get("is_replayed")
            ):
                node.meta["custom"] = dict(annotations_of(first))
        return node

    return around(torch.fx.proxy.TracerBase, "create_node", create_node)
