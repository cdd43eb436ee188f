"""The one is a Python number, not a tensor."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
DEPTH = "inductor"
NEEDS_TORCH = ("2.14", "the removal of a division by the number 1")


def fn(x):
    with annotate(MARK):
        return x / 1


def make_inputs():
    return (torch.randn(4),)
