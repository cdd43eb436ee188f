"""Rounding to two decimals leaves ties for rounding to one, and the last bit of the first result decides them."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return x.round(decimals=2).round(decimals=1)


def make_inputs():
    return (torch.randn(16, 16),)
