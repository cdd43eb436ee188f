import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = x.prod(1, dtype=torch.bool)
    return result


def make_inputs():
    x = torch.randn(4, 40)
    return (x,)
