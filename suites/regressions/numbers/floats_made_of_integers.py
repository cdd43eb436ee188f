"""Arithmetic on integers gives float32, in the float64 runs too. The gradient beside it needs those runs' noise."""

import torch
from torch.fx.traceback import annotate


def fn(counts, x):
    halves = [counts / (2 + each) for each in range(8)]
    with annotate({"compile_with_inductor": 0}):
        return halves, torch.nn.functional.normalize(x, 1, -1)


def make_inputs():
    return torch.arange(9).view(3, 3), torch.randn(200, 5, requires_grad=True)
