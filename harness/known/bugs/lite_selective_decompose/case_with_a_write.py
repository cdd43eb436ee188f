"""Torch never marks the backward of this write. That is no finding behind the bug, where the graph is traced twice."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"config": {"torch._functorch.config.selective_decompose": True}}


def fn(x):
    y = x.sin()
    with annotate(MARK):
        y.clamp_(-0.5, 0.5)
        return y.cos()


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
