"""The region's result has other strides, and dropout draws in the order of memory. It takes two antidotes."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

DEPTH = "inductor"


def fn(x, y):
    with annotate({"compile_with_inductor": 0}):
        z = torch.xlogy(x, y)
    return F.dropout(z, 0.5).sum(0)


def make_inputs():
    return (torch.randn(4, 4).mT, torch.rand(4, 4))
