"""A region returns the diagonal of a result whose operand is transposed."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    transposed = x.mT
    with annotate(MARK):
        return torch.sin(transposed).diagonal()


def make_inputs():
    return (torch.randn(5, 17),)
