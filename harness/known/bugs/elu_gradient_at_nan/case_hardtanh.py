"""Eager gives a NaN no gradient here, and the decomposition lets it through."""

import torch
from torch.fx.traceback import annotate

DEPTH = "inductor"


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.nn.functional.hardtanh(x)


def make_inputs():
    return (torch.randn(8, 8).fill_diagonal_(torch.nan).requires_grad_(),)
