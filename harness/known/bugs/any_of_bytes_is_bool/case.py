import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = x.any(keepdim=True)
    return result


def make_inputs():
    x = torch.randint(0, 9, (4, 6), dtype=torch.uint8)
    return (x,)
