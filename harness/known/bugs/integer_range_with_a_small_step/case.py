import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = torch.arange(0.5, 7.5, 0.3, dtype=torch.uint8).sum() + x
    return result


def make_inputs():
    x = torch.randn(4, 6)
    return (x,)
