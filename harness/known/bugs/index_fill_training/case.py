"""An `index_fill` outside the mark, whose value is a tensor that needs a gradient."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, index, value):
    with annotate(MARK):
        y = x.sin()
    return torch.index_fill(y, 0, index, value)


def make_inputs():
    return torch.randn(4, requires_grad=True), torch.tensor([0, 2]), torch.randn((), requires_grad=True)
