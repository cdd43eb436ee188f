import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = torch.stack([x, x], -1)[..., 1].uniform_(1, 2)
    return result


def make_inputs():
    x = torch.randn(4, 6)
    return (x,)
