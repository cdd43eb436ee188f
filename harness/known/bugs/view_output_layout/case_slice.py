"""Asking for the order of the strides has made a copy of the slice."""

import torch
from torch.fx.traceback import annotate

DEPTH = "inductor"


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return x.sin()[1:]


def make_inputs():
    return (torch.randn(4, 4).mT,)
