"""An activation is written in place. Its gradient is that of the value that was passed in."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        x.mul_(2)
        return x.sin()


def make_inputs():
    return (torch.randn(4, 6, requires_grad=True) * 3,)
