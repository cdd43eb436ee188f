"""Ops that differ only in a scalar are no twins, even for min-cut."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"partitioner": "min_cut"}
REGIONS = {"forward": 1, "backward": 1}


def fn(x):
    outside = x * 2
    with annotate(MARK):
        inside = x * 3
    return outside + inside


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
