"""A view of an input beside a marked op."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return torch.sin(x), x[1:]


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
