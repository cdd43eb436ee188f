"""A marked batch norm whose batch size is dynamic."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"dynamic": True}


norm = torch.nn.BatchNorm1d(3)


def fn(x):
    with annotate(MARK):
        return norm(x)


def make_inputs():
    return (torch.randn(6, 3),)
