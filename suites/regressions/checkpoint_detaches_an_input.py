"""A checkpoint's input is a result that `tanh` saves too, so two `detach`es of one value have different marks."""

import torch
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint

SETTINGS = {"entry": "make_fx"}


def block(x, y):
    with annotate({"compile_with_inductor": 1}):
        _unused = torch.atan2(y, x)
        return x.sin()


def fn(x, z):
    with annotate({"compile_with_inductor": 0}):
        y = z.tanh()
    return checkpoint(block, x, y, use_reentrant=False)


def make_inputs():
    return torch.randn(4, requires_grad=True), torch.randn(4, requires_grad=True)
