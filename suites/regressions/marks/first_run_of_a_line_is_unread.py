"""Only the unmarked run is left in the graphs. It has as many `detach` nodes as both runs have ops."""

import torch
from torch.fx.traceback import annotate

DEPTH = "partition"


def fn(x):
    for marks in ({"compile_with_inductor": 0}, {}):
        with annotate(marks):
            result = x.exp()
    return result


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
