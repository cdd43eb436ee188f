"""After a recompile, the backward must divide by the new number of elements."""

import torch
from torch.fx.traceback import annotate

DEPTH = "partition"
EVERY_CALL = True


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.sin(x).mean()


def make_inputs():
    return (torch.randn(5, 3, requires_grad=True),)
