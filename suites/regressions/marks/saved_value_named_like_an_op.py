"""The backward's input is named `masked_fill`, after the op that made it, and is no op."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return x.masked_fill(x > 0, 2).sin()


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)


DEPTH = "partition"
