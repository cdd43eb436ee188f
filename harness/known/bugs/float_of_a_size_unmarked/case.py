"""A marked op scales by the root of a dynamic size."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"dynamic": True}


def fn(x):
    with annotate(MARK):
        return x * x.shape[1] ** -0.5


def make_inputs():
    return (torch.randn(4, 6),)
