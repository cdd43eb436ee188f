"""The backward's region reads a number that was computed from a size, and no tensor of that size."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"dynamic": True}
DEPTH = "inductor"


def fn(total, rows):
    with annotate(MARK):
        return total / (rows.shape[0] + 1)


def make_inputs():
    return torch.randn((), requires_grad=True), torch.randn(3)
