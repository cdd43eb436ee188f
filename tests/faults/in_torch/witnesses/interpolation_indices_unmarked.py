"""Marked interpolation between unmarked ops."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    x = torch.sin(x)
    with annotate(MARK):
        x = F.interpolate(x, scale_factor=1.5, mode="bicubic")
    return torch.cos(x)


def make_inputs():
    return (torch.randn(1, 2, 4, 4, requires_grad=True),)
