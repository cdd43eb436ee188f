"""The error of rounding to half precision, which quantisation-aware code measures."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return (x - x.half().float()) * 1000


def make_inputs():
    return (torch.randn(6, 16),)
