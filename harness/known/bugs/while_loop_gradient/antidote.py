from typing import Any

import torch
from torch._higher_order_ops.while_loop import WhileLoopAutogradOp

from harness.known.patches.patching import Patch, around


def while_loop_gradient() -> Patch:
    """The body's backward is traced as if every float carry needed a gradient."""

    def backward(original: Any, context: Any, *gradients: Any) -> Any:
        floats = [torch.is_tensor(each) and each.is_floating_point() for each in context.carries]
        pairs = zip(context.carries, floats)
        context.carries = tuple(each.detach().requires_grad_() if is_float else each for each, is_float in pairs)
        return original(context, *gradients)

    return around(WhileLoopAutogradOp, "backward", backward)
