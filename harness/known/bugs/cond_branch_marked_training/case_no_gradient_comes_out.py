"""An operand needs a gradient, but the result of the branch that is taken does not."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}


def marked(x, y):
    with annotate(MARK):
        x.sin()
    return x + y


def fn(x, y):
    return torch.cond(x.sum() > 100, marked, lambda x, y: y.sin(), (x, y))


def make_inputs():
    return torch.randn(4, 4, requires_grad=True), torch.randn(4, 4)
