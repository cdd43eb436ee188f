"""The written tensor also loses its strides."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        x.unfold(1, 2, 2).zero_()
        r0 = x.floor()
    return r0


def make_inputs():
    x = torch.randn(6, 4).t()
    return (x,)
