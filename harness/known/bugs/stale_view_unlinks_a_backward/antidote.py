from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import TorchFunctionMetadataMode
from torch.utils._pytree import tree_leaves

from harness.known.patches.patching import Patch, around


def stale_view_unlinks_a_backward() -> Patch:
    """A view gets its new autograd node before the op that reads it gets one."""

    def call(original: Any, mode: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for each in filter(torch.is_tensor, tree_leaves([args, kwargs])):
            if each._is_view() and each.requires_grad and torch.is_grad_enabled():
                _ = each.grad_fn
        return original(mode, function, types, args, kwargs)

    return around(TorchFunctionMetadataMode, "__torch_function__", call)
