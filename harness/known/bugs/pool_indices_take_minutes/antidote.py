import math
from typing import Any

from harness.known.patches.inductor import calling_the_kernel_if
from harness.known.patches.patching import Patch


def pool_indices_take_minutes() -> Patch:
    """The backward of a pool in three dimensions calls ATen's kernel past 25 windows, as that in two does."""

    def is_large(node: Any) -> bool:
        return math.prod(node.args[2]) > 25

    return calling_the_kernel_if("avg_pool3d_backward", is_large)
