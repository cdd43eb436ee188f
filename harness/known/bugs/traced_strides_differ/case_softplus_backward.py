"""The op whose traced strides are wrong is in the backward, and feeds a region."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}
DEPTH = "inductor"


def fn(x):
    with annotate(MARK):
        y = x.sin()
    return torch.nn.functional.softplus(y)


def make_inputs():
    return (torch.randn(4, 4).mT.requires_grad_(),)
