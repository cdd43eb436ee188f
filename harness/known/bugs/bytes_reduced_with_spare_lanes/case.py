import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = x.amin()
    return result


def make_inputs():
    x = torch.randint(20, 200, (40,), dtype=torch.uint8)
    return (x,)
