"""A marked linear layer, as a server would also run it."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, weight, bias):
    with annotate(MARK):
        return torch.tanh(F.linear(x, weight, bias))


def make_inputs():
    return torch.randn(2, 4), torch.randn(3, 4, requires_grad=True), torch.randn(3)
