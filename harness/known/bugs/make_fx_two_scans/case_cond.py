"""`cond` compiles one wrapper too."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "make_fx"}
DEPTH = "inductor"


def fn(x, y):
    with annotate({"compile_with_inductor": 0}):
        return [torch.cond(each.sum() > 0, lambda t: t.sin(), lambda t: t.cos(), (each,)) for each in (x, y)]


def make_inputs():
    return torch.randn(3, 4), torch.randn(3, 8)
