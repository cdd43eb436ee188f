"""The last op of the forward is marked. The sum of the input's two gradients belongs to no op, so it has no mark."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "make_fx"}


def fn(x):
    first, second = torch.sin(x), torch.cos(x)
    with annotate({"compile_with_inductor": 0}):
        return first * second


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
