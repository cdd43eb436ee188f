"""A marked update of running statistics."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, running):
    with annotate(MARK):
        running.mul_(0.9)
        return torch.sin(x)


def make_inputs():
    return torch.randn(4, 4, requires_grad=True), torch.randn(4)
