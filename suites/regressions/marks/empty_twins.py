"""Two ops on empty gradients have the same bits, and one of them is in no graph. Nothing was merged."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    y = x[:0].sin()
    with annotate(MARK):
        return y, x[:0], x.cos()


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)


DEPTH = "partition"
