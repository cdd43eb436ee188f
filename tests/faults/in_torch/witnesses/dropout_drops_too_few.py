"""Marked dropout."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return F.dropout(torch.sin(x), 0.3)


def make_inputs():
    return (torch.randn(16, 16, requires_grad=True),)
