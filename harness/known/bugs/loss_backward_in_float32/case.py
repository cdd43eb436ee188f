"""The backward of a bfloat16 loss, as a region's output."""

import torch
from torch.fx.traceback import annotate


def fn(gradient, scores, targets, total):
    with annotate({"compile_with_inductor": 0}):
        return torch.ops.aten.nll_loss_backward(gradient, scores, targets, None, 1, -100, total)


def make_inputs():
    gradient, total = torch.ones((), dtype=torch.bfloat16), torch.full((), 4, dtype=torch.bfloat16)
    return gradient, torch.randn(4, 4, dtype=torch.bfloat16), torch.randint(4, [4]), total
