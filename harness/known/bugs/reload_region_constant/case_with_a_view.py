"""The region also returns a view of its input."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "reload"}
DEPTH = "inductor"


def fn(x):
    with annotate(MARK):
        return x * torch.tensor(2.0), x.detach()


def make_inputs():
    return (torch.randn(4),)
