"""The gradient of `hardshrink` at a NaN."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.nn.functional.hardshrink(x)


def make_inputs():
    return (torch.randn(8, 8).fill_diagonal_(torch.nan).requires_grad_(),)
