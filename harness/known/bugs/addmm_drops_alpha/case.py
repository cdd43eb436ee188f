import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, y):
    with annotate(MARK):
        result = torch.add(x @ x.T, y, alpha=3)
    return result


def make_inputs():
    x = torch.randn(4, 6)
    y = torch.randn(4, 4)
    return (x, y)
