"""The pass swaps the two writes, which does no harm. Each `select` then sees what the other saw in eager."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}


def fn(x):
    scratch = torch.sin(x)
    with annotate(MARK):
        y = torch.sin(x)
        scratch[-1].zero_()
    scratch[-1].zero_()
    return y


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)


DEPTH = "partition"
