"""The backward of `as_strided_scatter` writes through a view, and returns another."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "export"}


def fn(x, source):
    with annotate({"compile_with_inductor": 0}):
        return torch.as_strided_scatter(x, source, (2, 1, 1, 2), (1, 2, 4, 8), storage_offset=0)


def make_inputs():
    return torch.randn(16, requires_grad=True), torch.randn(2, 1, 1, 2, requires_grad=True)
