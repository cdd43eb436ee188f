"""Inductor adds a column's terms one after the other. That is rounding, even where all the terms round alike."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(varied, equal):
    with annotate(MARK):
        return varied.sum(0), equal.sum(0), torch.var(equal[:, 0] + 100)


def make_inputs():
    return torch.randn(5000, 64), torch.full((2049, 2), torch.randn(()).item(), requires_grad=True)
