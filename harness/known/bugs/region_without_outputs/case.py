"""A mark round an op whose result nothing reads. Only `make_fx` keeps such an op."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}


def fn(x):
    with annotate(MARK):
        x.sin()
    return x.cos()


def make_inputs():
    return (torch.randn(4),)
