import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"dynamic": True}


def fn(x):
    with annotate(MARK):
        result = x / (x.numel() % -2)
    return result


def make_inputs():
    x = torch.randn(0, 19)
    return (x,)
