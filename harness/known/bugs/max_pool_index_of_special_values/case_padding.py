"""No number is NaN, and the index lies in the padding."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return F.max_pool2d(x, 2, 1, 1, return_indices=True)[1]


def make_inputs():
    return (torch.full((1, 4, 6), -torch.inf),)
