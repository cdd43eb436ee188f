import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = x // -torch.inf
    return result


def make_inputs():
    x = torch.rand(4, 6)
    return (x,)
