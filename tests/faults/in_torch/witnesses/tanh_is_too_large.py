"""A marked `tanh`."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.tanh(x * 2) + x


def make_inputs():
    return (torch.randn(4, 4),)
