"""A sum over rows whose length is no power of two."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"kernels": "triton"}


def fn(x):
    with annotate(MARK):
        return x.sin().sum(-1)


def make_inputs():
    return (torch.randn(4, 13),)
