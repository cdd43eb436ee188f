"""`make_fx` bakes a Python number into its graph, so no call is made with another."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "make_fx"}
DEPTH = "partition"


def fn(x, level):
    with annotate({"compile_with_inductor": 0}):
        return x * level


def make_inputs():
    return torch.randn(4), float(torch.rand(()))
