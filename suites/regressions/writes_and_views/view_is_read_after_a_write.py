"""Functionalization makes the view again after the write. It keeps its own marks."""

import torch
from torch.fx.traceback import annotate

DEPTH = "partition"


def fn(x):
    y = torch.sin(x)
    with annotate({"stage": 0}):
        row = y[1]
    y.mul_(2)
    with annotate({"compile_with_inductor": 0}):
        return torch.cos(row)


def make_inputs():
    return (torch.randn(4, 4),)
