"""A marked op, as a training run would also evaluate it."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return torch.sin(x) * 2


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
