"""More elements than one block holds, and no multiple of it."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"kernels": "triton"}


def fn(x):
    with annotate(MARK):
        return x.sin() + 2


def make_inputs():
    return (torch.randn(1031),)
