import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, y):
    with annotate(MARK):
        result = (x + y.t()).argmin()
    return result


def make_inputs():
    x = torch.randn(6, 6)
    y = torch.randn(6, 6)
    return (x, y)
