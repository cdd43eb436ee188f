from typing import Any

import torch

from harness.known.patches.inductor import decomposing
from harness.known.patches.patching import Patch


def dropout_backward_of_integers() -> Patch:
    """Integers are masked before they are scaled."""

    def mask_first(own: Any, gradient: torch.Tensor, mask: torch.Tensor, scale: float) -> torch.Tensor:
        return own(gradient, mask, scale) if gradient.is_floating_point() else gradient * mask * scale

    return decomposing(torch.ops.aten.native_dropout_backward.default, mask_first)
