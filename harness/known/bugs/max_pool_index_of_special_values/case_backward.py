"""The index in the padding is out of bounds."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        r0 = F.max_pool2d(x, (1, 2), 1, (0, 1)).clamp(min=-9)
    return r0


def make_inputs():
    x = torch.full((1, 1, 6), -torch.inf).requires_grad_()
    return (x,)
