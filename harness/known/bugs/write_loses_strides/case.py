import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        copy = x.clone()
        copy.cumsum_(0)
    return copy


def make_inputs():
    x = torch.randn(6, 4).t()
    return (x,)
