import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = torch.full((4, 6), 3.0).cumsum(1, dtype=torch.int64) + x
    return result


def make_inputs():
    x = torch.randint(0, 9, (4, 6))
    return (x,)
