"""`maximum`'s backward writes in place. The backward of `cat` takes two views of that, which are then summed."""

import torch
from torch.fx.traceback import annotate


def fn(x, floor):
    with annotate({"compile_with_inductor": 0}):
        doubled = torch.cat([x, x])
    return torch.maximum(doubled, floor)


def make_inputs():
    return torch.randn(8, requires_grad=True), torch.randn(16)
