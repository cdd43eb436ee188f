from typing import Any

import torch
from torch._dynamo import guards

from harness.known.patches.patching import Patch, around


def numpy_array_under_inference_mode() -> Patch:
    """The guard makes its tensor of the array as tracing did."""

    def from_numpy(original: Any, array: Any) -> torch.Tensor:
        with torch.inference_mode(False):
            return original(array)

    return around(guards, "from_numpy", from_numpy)
