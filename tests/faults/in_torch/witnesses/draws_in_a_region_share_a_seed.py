"""Two draws in one region."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return x + torch.rand_like(x), x + torch.rand_like(x)


def make_inputs():
    return (torch.randn(16, 16),)
