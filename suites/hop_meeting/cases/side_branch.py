"""The unmarked op in the middle reads the first marked op, but the second does not read it."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
REGIONS = {"forward": 1}


def fn(x):
    with annotate(MARK):
        a = torch.sin(x)
    side = torch.exp(a)
    with annotate(MARK):
        b = torch.tanh(a)
    return side, b


def make_inputs():
    return (torch.randn(4, 4),)
