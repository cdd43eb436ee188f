"""Its backward is named like that of a write through a view, but belongs to this op and has its marks."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.as_strided_copy(x, (2, 2), (1, 1))


def make_inputs():
    return (torch.randn(4, requires_grad=True),)
