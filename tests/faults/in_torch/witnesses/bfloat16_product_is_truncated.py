"""A marked bfloat16 product."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, y):
    with annotate(MARK):
        return x * y


def make_inputs():
    return torch.randn(64, 64, dtype=torch.bfloat16), torch.randn(64, 64, dtype=torch.bfloat16)
