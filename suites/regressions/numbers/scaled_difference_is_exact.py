"""The float64 result happens to fit a float32, but the product inside it is rounded first."""

import torch
from torch.fx.traceback import annotate


def fn(x, y):
    with annotate({"compile_with_inductor": 0}):
        return torch.sub(x.ceil(), y, alpha=-1.5)


def make_inputs():
    return torch.randn(17, 16), torch.randn(17, 16)
