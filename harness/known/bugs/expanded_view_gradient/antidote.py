from typing import Any

import torch
import torch.utils.checkpoint
from torch._dynamo.utils import TensorStaticReason
from torch._dynamo.variables import builder

from harness.known.patches.patching import Patch, around


def expanded_view_gradient() -> Patch:
    """An input whose elements overlap has static sizes, so that its views can be replayed."""

    def is_static(original: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        strided = torch.is_tensor(tensor) and tensor.layout == torch.strided
        if strided and tensor.requires_grad and 0 in tensor.stride():
            return True, TensorStaticReason.PARAMETER
        return original(tensor, *args, **kwargs)

    return around(builder, "tensor_always_has_static_shape", is_static)
