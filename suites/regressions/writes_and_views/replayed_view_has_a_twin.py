"""After the first write, autograd takes row 0 again. It equals the marked row 1."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "make_fx"}


def fn(x, y):
    first = x.clone()
    first[0] = x[1]
    with annotate({"compile_with_inductor": 0}):
        second = x.clone()
        second[0] = x[1]
        row = second[1]
    return y + row


def make_inputs():
    return [torch.randn(4, 4, requires_grad=True) for _ in range(2)]


DEPTH = "partition"
