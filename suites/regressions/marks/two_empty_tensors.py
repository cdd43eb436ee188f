"""Eager's dropout and the backward of `lerp` each make an empty tensor. Tracing keeps only the second."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, weight):
    with annotate(MARK):
        y = torch.lerp(x, x, weight)
    return y, F.dropout(weight, 0.25)


def make_inputs():
    return torch.randn(4, 4, requires_grad=True), torch.randn(4, 4, requires_grad=True)


DEPTH = "partition"
