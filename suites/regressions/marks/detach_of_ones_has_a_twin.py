"""An unused op saves a result of ones, and the checkpoint's result is ones too."""

import torch
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint

DEPTH = "partition"


def fn(x, y):
    ones = checkpoint(torch.ones_like, x, use_reentrant=False)
    with annotate({"compile_with_inductor": 0}):
        positive = torch.sigmoid(y) + 0.5
        torch.copysign(ones, positive)
    return positive + ones


def make_inputs():
    return torch.randn(4, 4, requires_grad=True), torch.randn(4, 4, requires_grad=True)
