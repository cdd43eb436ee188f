from typing import Any

import torch
import torch.utils.checkpoint
from torch.fx import traceback

from harness.known.patches.patching import Patch, around


def replayed_view_gains_a_mark() -> Patch:
    """A view that is made again has no annotations if the first one had none."""

    def create_node(original: Any, *args: Any, **kwargs: Any) -> torch.fx.Node:
        node, first = original(*args, **kwargs), traceback.get_current_replay_node()
        if first is not None and "custom" not in first.meta:
            node.meta.pop("custom", None)
        return node

    return around(torch.fx.proxy.TracerBase, "create_node", create_node)
