import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        order = torch.randperm(4)
        result = x[order]
    return (result, order)


def make_inputs():
    x = torch.randn(4, 6)
    return (x,)
