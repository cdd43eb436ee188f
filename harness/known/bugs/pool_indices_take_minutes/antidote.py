import math
from typing import Any

import torch

from harness.known.patches.inductor import calling_the_kernel_if
from harness.known.patches.patching import Patch


def pool_indices_take_minutes() -> Patch:
    """The backward of a pool in three dimensions calls ATen's kernel past 25 windows, as that in two does."""

    def is_large(gradient: Any, x: Any, window: list[int], *args: Any) -> bool:
        return math.prod(window) > 25

    return calling_the_kernel_if(torch.ops.aten.avg_pool3d_backward.default, is_large)
