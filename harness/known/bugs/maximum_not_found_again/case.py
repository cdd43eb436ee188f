"""The backward of `amax` looks for the element that equals the maximum, in the same region as the forward."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}


def fn(x):
    with annotate(MARK):
        return x.sin().amax(0)


def make_inputs():
    return (torch.randn(4, 4, dtype=torch.bfloat16, requires_grad=True),)
