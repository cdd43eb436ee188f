"""A view is read after a write to its base."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        base = x.clone()
        view = base.view(-1)
        base.masked_fill_(x > 1, 0)
        return view.sin()


def make_inputs():
    return (torch.randn(4, 6, requires_grad=True),)
