"""The remainder of negative numbers."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"kernels": "triton"}


def fn(x):
    with annotate(MARK):
        return torch.remainder(x * 4, 3)


def make_inputs():
    return (torch.randn(4, 8),)
