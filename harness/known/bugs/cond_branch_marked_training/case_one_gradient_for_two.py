"""Both operands have one gradient, so the branch's backward copies it. That copy is torch's own."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def marked(a, b):
    with annotate(MARK):
        return torch.sin(a + b)


def fn(x, y):
    return torch.cond(x.sum() > 0, marked, lambda a, b: a * b, (x, y))


def make_inputs():
    return torch.randn(4, 4, requires_grad=True), torch.randn(4, 4, requires_grad=True)
