from typing import Any

import torch
import torch.utils.checkpoint
from torch.fx import traceback

from harness.known.patches.patching import Patch, around


def make_fx_marked_sums() -> Patch:
    """A sum of gradients has no `seq_nr`, so nothing is copied to it."""

    def number(original: Any, *args: Any) -> int | None:
        is_a_sum = traceback.GRADIENT_ACC_SPECIAL_STACK in (traceback.get_current_meta().get("stack_trace") or "")
        return None if is_a_sum and torch.compiler._is_non_strict_tracing() else original(*args)

    return around(torch.fx.proxy, "_get_seq_nr", number)
