"""The windows are saved for the gradient of the weights."""

import torch
from torch.fx.traceback import annotate


def fn(x, weights):
    with annotate({"compile_with_inductor": 0}):
        return torch.nn.functional.pad(x, (2, 2), mode="reflect").view(2, 12).unfold(1, 4, 2) * weights


def make_inputs():
    return torch.randn(1, 2, 8), torch.randn(4, requires_grad=True)
