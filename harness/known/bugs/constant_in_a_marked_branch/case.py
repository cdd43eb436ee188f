"""A marked `cond` whose branch holds a tensor constant."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}


def fn(x):
    with annotate(MARK):
        return torch.cond(x.sum() > 0, lambda t: t * torch.tensor(-1.5), lambda t: t.sin(), (x,))


def make_inputs():
    return (torch.randn(4),)
