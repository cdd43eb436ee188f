"""A loss and an auxiliary output."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return torch.sin(x), torch.exp(x)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
