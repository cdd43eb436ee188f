import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, y):
    with annotate(MARK):
        left, right = torch.cat([x, y], 1).split([6, 6], 1)
    return (left, right)


def make_inputs():
    x = torch.randn(4, 6)
    y = torch.randn(4, 6)
    return (x, y)
