"""Inductor's `erf` is a polynomial. For arguments that are all alike its errors are too, and that is no bias."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.erf(x)


def make_inputs():
    return (torch.full((4096,), 0.17155776917934418),)
