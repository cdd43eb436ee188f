"""A marked op in the same frame as a GRU."""

import torch
from torch.fx.traceback import annotate

LAYER = torch.nn.GRU(2, 2)


def fn(x):
    layer = LAYER
    with annotate({"compile_with_inductor": 0}):
        hidden = x.sin()
    return layer(hidden)[0]


def make_inputs():
    return (torch.randn(3, 2),)
