"""`std_mean` has the same mean."""

import torch
from torch.fx.traceback import annotate

DEPTH = "inductor"


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.std_mean(x, 0)[1]


def make_inputs():
    return (torch.randn(4, 4).fill_diagonal_(torch.inf),)
