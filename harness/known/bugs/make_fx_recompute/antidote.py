from typing import Any

import torch
import torch.utils.checkpoint
from torch.fx import traceback

from harness.known.patches.patching import Patch, around, with_meta


def make_fx_recompute() -> Patch:
    """A block is recomputed under the annotations that were round it, and with a `seq_nr` that no op has."""

    def create(original: Any, frame: Any, recompute: Any, *args: Any, **kwargs: Any) -> None:
        annotations = dict(traceback.get_current_meta().get("custom") or {})

        def recompute_fn(*inputs: Any) -> Any:
            if not traceback.has_preserved_node_meta():
                return recompute(*inputs)
            with with_meta(custom=dict(annotations), in_grad_fn=1, grad_fn_seq_nr=[-2]):
                return recompute(*inputs)

        original(frame, recompute_fn, *args, **kwargs)

    return around(torch.utils.checkpoint._CheckpointFrame, "__init__", create)
