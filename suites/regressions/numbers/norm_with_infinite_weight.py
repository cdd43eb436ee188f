"""Eager scales the input and the mean apart, which gives NaN. Inductor subtracts first, which gives infinity."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate


def fn(x, weight):
    with annotate({"compile_with_inductor": 0}):
        return F.batch_norm(x, None, None, weight, training=True)


def make_inputs():
    return torch.randn(8, 2), torch.tensor([torch.inf, 1])
