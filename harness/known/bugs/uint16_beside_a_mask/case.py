import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = torch.diagflat(x)
    return result


def make_inputs():
    x = torch.randint(0, 9, (4,), dtype=torch.uint16)
    return (x,)
