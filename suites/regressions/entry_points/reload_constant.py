"""A tensor constant outside the region survives pickling and loading."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "reload"}


def fn(x):
    y = x * torch.tensor(2.0)
    with annotate(MARK):
        return y.sin()


def make_inputs():
    return (torch.randn(4, 4),)
