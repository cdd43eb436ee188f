"""A marked op that changes no value. Its result must still be a new tensor."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x1):
    with annotate(MARK):
        v3 = x1 + x1.new_zeros(x1.shape)
    return v3


def make_inputs():
    return (torch.randn(4, 4),)
