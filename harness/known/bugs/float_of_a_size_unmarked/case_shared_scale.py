"""An unmarked op has used the same scale before."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"dynamic": True}


def fn(x):
    y = x * x.shape[1] ** -0.5
    with annotate(MARK):
        return y * x.shape[1] ** -0.5


def make_inputs():
    return (torch.randn(7, 5),)
