"""Autograd takes each view again after the write. The second time, no op follows."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "make_fx"}


def fn(x, y):
    first = x.sin()
    first[0] = x[1]
    with annotate({"compile_with_inductor": 0}):
        result = y.cos()
        second = x.sin()
        second[0] = x[1]
    return result.detach()


def make_inputs():
    return [torch.randn(4, 4, requires_grad=True) for _ in range(2)]


DEPTH = "partition"
