"""A tensor constant inside a region that is pickled and loaded."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "reload"}


def fn(x):
    with annotate(MARK):
        return x * torch.tensor(2.0)


def make_inputs():
    return (torch.randn(4, 4),)
