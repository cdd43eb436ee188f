"""No graph break. The input's only use is a write to another, from which no backward starts."""

import torch


def fn(x, total, step):
    total.add_(step)
    return x.sin()


def make_inputs():
    return torch.randn(4, requires_grad=True), torch.randn(4), torch.randn(4, requires_grad=True)
