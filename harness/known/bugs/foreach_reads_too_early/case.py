"""One item of a foreach op reads what is computed together with another item."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"kernels": "triton"}


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        y = x.sigmoid()
        return y, torch._foreach_mul([y + 1, y], 2)


def make_inputs():
    return (torch.randn(8),)
