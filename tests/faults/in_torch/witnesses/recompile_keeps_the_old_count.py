"""A marked mean over a batch of one fixed size."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return torch.sin(x).mean()


def make_inputs():
    return (torch.randn(5, 4, requires_grad=True),)
