"""The windows leave gaps."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        copy = x.clone()
        copy.unfold(1, 2, 3).mul_(2)
        result = copy + x
    return result


def make_inputs():
    x = torch.randn(4, 6)
    return (x,)
