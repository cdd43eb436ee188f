"""The sine is returned twice, and a custom function with a marked backward runs last."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "export"}


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, t):
        return t * 2

    @staticmethod
    def backward(ctx, grad):
        with annotate({"compile_with_inductor": 0}):
            return grad * 2


def fn(x):
    sine = x.sin()
    return sine, sine, Double.apply(x)


def make_inputs():
    return (torch.randn(4, requires_grad=True),)
