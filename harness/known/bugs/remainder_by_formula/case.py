import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        r0 = x * 1000000000.0 % 3
        r1 = x % torch.inf
    return (r0, r1)


def make_inputs():
    x = torch.randn(4, 40)
    return (x,)
