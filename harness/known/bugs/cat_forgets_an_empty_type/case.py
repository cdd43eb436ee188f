import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, empty):
    with annotate(MARK):
        result = torch.cat([x, x * 2, empty])
    return result


def make_inputs():
    x = torch.randn(4, 6)
    empty = torch.zeros(0, 6, dtype=torch.float64)
    return (x, empty)
