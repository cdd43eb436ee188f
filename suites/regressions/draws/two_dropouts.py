"""Each draws a mask of its own, and the backward uses those same masks."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return F.dropout(x.sin(), 0.5), F.dropout(x.cos(), 0.5)


def make_inputs():
    return (torch.randn(16, 32, requires_grad=True),)
