"""An output whose elements overlap gets a gradient."""

import torch


def fn(x):
    return torch.sin(x).expand(2, 4, 4)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
