"""Two inputs change places by way of a copy."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}


def fn(x, y):
    with annotate(MARK):
        p = x.clone()
        x.copy_(y.flip(-1))
        y.copy_(p)
        result = x - y
    return result


def make_inputs():
    x = torch.randn(4, 6)
    y = torch.randn(4, 6)
    return (x, y)
