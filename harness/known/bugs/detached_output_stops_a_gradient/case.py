"""A region returns a tensor and its `detach()`, and the program returns a view of the first."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        y = x.sin()
        detached = y.detach()
    return detached, y.t()


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
