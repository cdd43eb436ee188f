"""The mean that var_mean gives for a column that starts with an infinity."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return torch.var_mean(x, 0)[1]


def make_inputs():
    return (torch.randn(4, 4).fill_diagonal_(torch.inf),)
