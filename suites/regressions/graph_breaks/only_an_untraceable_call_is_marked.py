"""Dynamo leaves a GRU to eager by design. A note says so, and there is nothing else to compile."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
NEEDS_TORCH = ("2.16", "a graph break inside a mark")
LAYER = torch.nn.GRU(2, 2)


def fn(x):
    with annotate(MARK):
        y = LAYER(x)[0]
    return y.sin()


def make_inputs():
    return (torch.randn(3, 2),)
