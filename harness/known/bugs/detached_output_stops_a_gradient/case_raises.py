"""Another output still has a gradient, so the backward runs, and gets None for a tangent."""

import torch
from torch.fx.traceback import annotate

DEPTH = "inductor"


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        y, other = x.sin(), x.cos()
        detached = y.detach()
    return other, detached, y.t()


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
