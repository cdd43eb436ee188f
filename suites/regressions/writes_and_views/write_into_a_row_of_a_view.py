"""The input is part of a larger tensor, which the graph never sees. Its scatter is still of the unmarked write."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, y):
    x[0] = y[1]
    with annotate(MARK):
        return torch.sin(x)


def make_inputs():
    return torch.randn(2, 4, 4)[1], torch.randn(4, 4)


DEPTH = "partition"
