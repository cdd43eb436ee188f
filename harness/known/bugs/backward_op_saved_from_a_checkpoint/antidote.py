from typing import Any

import torch
from torch._functorch import partitioners

from harness.known.patches.patching import Patch, around


def backward_op_saved_from_a_checkpoint() -> Patch:
    """A backward op that reads what is recomputed stays in the backward."""

    def clean_up(original: Any, *args: Any, **kwargs: Any) -> torch.fx.GraphModule:
        joint = original(*args, **kwargs)
        for node in joint.graph.nodes:
            is_backward = node.meta.get("partitioner_tag") == "is_backward"
            if is_backward and any(map(partitioners.must_recompute, node.all_input_nodes)):
                node.meta["partitioner_tag"] = "must_be_in_backward"
        return joint

    return around(partitioners, "cleanup_recompute_tags", clean_up)
