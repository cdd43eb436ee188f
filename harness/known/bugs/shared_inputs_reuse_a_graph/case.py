"""The call at another shape has inputs of their own, and the one after it shares memory again."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"dynamic": True}


def fn(x, part):
    with annotate(MARK):
        x.mul_(2)
        return part + 1


def make_inputs():
    x = torch.randn(4, 6)
    return (x, x[1:])
