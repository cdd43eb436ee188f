"""An unmarked view, a write to its base, and then a marked reader."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    base = torch.cos(x)
    view = base.t()
    base.add_(1)
    with annotate({"compile_with_inductor": 0}):
        return torch.sin(view)


def make_inputs():
    return (torch.randn(3, 4),)
