"""One region gets a tensor and a view of it, and writes to the tensor."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}


def fn(x):
    column = x[:, 0]
    with annotate(MARK):
        x.mul_(2)
        return column.sin()


def make_inputs():
    return (torch.randn(4, 4),)
