import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = x[torch.div(torch.arange(3) - 6, 2, rounding_mode="trunc")]
    return result


def make_inputs():
    x = torch.randn(4, 6)
    return (x,)
