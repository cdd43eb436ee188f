"""A marked view whose base is written before an unmarked op reads it."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        base = torch.sin(x)
        view = base.t()
        base.add_(1)
    return torch.cos(view)


def make_inputs():
    return (torch.randn(3, 4),)
