"""A product and a sum."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return x @ x + x.sin()


def make_inputs():
    return (torch.randn(4, 4),)
