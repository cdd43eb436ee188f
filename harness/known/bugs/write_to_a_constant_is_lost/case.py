"""A global tensor is written inside a mark."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}
LARGEST = torch.zeros(())


def fn(x):
    with annotate(MARK):
        LARGEST.copy_(x.amax())
        return x.sin()


def make_inputs():
    return (torch.randn(4, 6),)
