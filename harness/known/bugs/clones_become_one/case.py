"""Two copies of a value that is not returned itself. A write to one must leave the other alone."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        y = torch.sin(x)
        return y.clone(), y.clone()


def make_inputs():
    return (torch.randn(4, 4),)
