"""A region with one transposed operand. Its output should have the strides that eager gives."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x0, x1):
    with annotate(MARK):
        v3 = torch.lerp(x0, x1, x1)
    return v3


def make_inputs():
    return (torch.randn(4, 4), torch.randn(4, 4).mT)
