"""Autograd's zero gradient for `sgn` is a tensor with no memory."""

import torch
from torch.fx.traceback import annotate


def fn(x, y):
    with annotate({"compile_with_inductor": 0}):
        return torch.sgn(x), y.sin()


def make_inputs():
    return [torch.randn(4, requires_grad=True) for _ in range(2)]
