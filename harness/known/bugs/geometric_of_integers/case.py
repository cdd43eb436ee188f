import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = x.clone().geometric_(0.5)
    return result


def make_inputs():
    x = torch.ones(8, 8, dtype=torch.int64)
    return (x,)
