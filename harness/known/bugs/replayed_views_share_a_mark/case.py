"""Only the second of two views is marked, and their memory has been written."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    x[1:].add_(1)
    diagonal = x.diagonal()
    with annotate({"compile_with_inductor": 0}):
        part = diagonal[1:]
    return part.sin()


def make_inputs():
    return (torch.randn(4, 4),)
