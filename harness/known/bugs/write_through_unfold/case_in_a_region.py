"""With `make_fx` the write stays in the region, and is functionalized there."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "make_fx"}
DEPTH = "inductor"


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        x.unfold(1, 2, 3).fill_(1)
    return x


def make_inputs():
    return (torch.randn(4, 6),)
