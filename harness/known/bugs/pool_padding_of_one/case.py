"""One padding for both dimensions, as a tuple."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.nn.functional.avg_pool2d(x, (3, 3), (1, 1), (1,))


def make_inputs():
    return (torch.randn(1, 1, 4, 4, requires_grad=True),)
