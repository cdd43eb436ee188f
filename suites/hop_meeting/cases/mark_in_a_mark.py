"""A mark inside a mark, with another integer: one region, and none inside it."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
REGIONS = {"forward": 1, "backward": 1}


def fn(x):
    with annotate(MARK):
        a = torch.sin(x)
        with annotate({"compile_with_inductor": 7}):
            b = torch.exp(a)
        return torch.tanh(b)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
