from typing import Any

import torch

from harness.known.patches.inductor import decomposing
from harness.known.patches.patching import Patch


def soft_margin_loss_promotes() -> Patch:
    """Its result has the input's type."""

    def keep_the_type(own: Any, operand: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
        return own(operand, *args, **kwargs).to(operand.dtype)

    return decomposing(torch.ops.aten.soft_margin_loss.default, keep_the_type)
