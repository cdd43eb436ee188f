"""The view that is made again at the end is empty, and so has the bits of its own gradient."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, nothing):
    with annotate(MARK):
        first = nothing[:0]
        y = x.sin()
        y[0] = x[1]
        return first, y[:0]


def make_inputs():
    return torch.randn(4, 2, 6, requires_grad=True), torch.randn(0, 2, 6, requires_grad=True)


DEPTH = "partition"
