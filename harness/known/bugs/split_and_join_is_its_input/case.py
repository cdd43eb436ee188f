import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        joined = torch.cat(x.split([2, 4], 1), 1)
        x.add_(1)
    return joined


def make_inputs():
    x = torch.randn(4, 6)
    return (x,)
