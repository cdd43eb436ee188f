"""The program itself writes to the input afterwards, so the result is wrong too."""

import torch
from torch.fx.traceback import annotate

DEPTH = "inductor"


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        y = x + x.new_zeros(x.shape)
    x.clamp_(-1, 1)
    return y


def make_inputs():
    return (torch.randn(4, 4),)
