"""A marked negation of values among which are zeros."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return -x


def make_inputs():
    return (torch.randint(-2, 3, (4, 4)).float(),)
