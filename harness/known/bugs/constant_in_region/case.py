"""A tensor constant inside a mark."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x4):
    with annotate(MARK):
        v6 = x4 * torch.tensor(0.1, dtype=x4.dtype)
    return v6


def make_inputs():
    return (torch.randn(4, 4),)
