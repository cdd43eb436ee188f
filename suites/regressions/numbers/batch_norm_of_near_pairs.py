"""Some channels hold two nearly equal numbers, and the bias cancels one of their results."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate


def fn(x, scale):
    with annotate({"compile_with_inductor": 0}):
        return F.batch_norm(x, None, None, scale, scale, training=True)


def make_inputs():
    return torch.randn(2, 32769) * 9, torch.randn(32769)
