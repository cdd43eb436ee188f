"""`fmod` keeps the sign of its first operand."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = x[(torch.arange(3) - 2).fmod(2)]
    return result


def make_inputs():
    x = torch.randn(3, 6)
    return (x,)
