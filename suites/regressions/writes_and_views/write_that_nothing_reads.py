"""An optimizer's update: the region has no use for it, but the caller has."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "make_fx"}
DEPTH = "partition"


def fn(x, average):
    with annotate({"compile_with_inductor": 0}):
        y = torch.sin(x)
        average.lerp_(y, 0.1)
    return y


def make_inputs():
    return torch.randn(4, 4), torch.randn(4, 4)
