"""Autograd uses `as_strided`'s backward for writes through views too. Here it is the op's own, and is marked."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}


def fn(x):
    with annotate(MARK):
        return torch.as_strided(x, (2, 2), (1, 2)).sin()


def make_inputs():
    return (torch.randn(3, 3, requires_grad=True),)


DEPTH = "partition"
