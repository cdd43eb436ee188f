"""Some groups hold two nearly equal numbers, so kernels round terms that are much larger than the result."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x1, x2):
    with annotate(MARK):
        v3 = F.group_norm(x1, 1, x2, x2, eps=1e-05)
    return v3


def make_inputs():
    return (torch.randn(2049, 2), torch.randn(2))
