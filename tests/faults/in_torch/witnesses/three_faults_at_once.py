"""One of the three is enough."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.nn.functional.softplus(x)


def make_inputs():
    return (torch.randn(4, 4),)
