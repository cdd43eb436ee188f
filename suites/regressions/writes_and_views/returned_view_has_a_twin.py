"""The marked view is returned, so its backward runs in eager. The other's makes the same `arange`."""

import torch
from torch.fx.traceback import annotate


def fn(x, y):
    with annotate({"compile_with_inductor": 0}):
        view = torch.as_strided(x, (2, 2), (1, 1))
        hidden = y.sin()
    return view, torch.as_strided(hidden, (2, 2), (1, 1)).cos()


def make_inputs():
    return [torch.randn(4, requires_grad=True) for _ in range(2)]


DEPTH = "partition"
