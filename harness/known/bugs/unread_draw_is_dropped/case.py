"""Nothing reads the first draw, but in eager it moves the generator."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    torch.rand_like(x)
    noise = torch.rand_like(x)
    with annotate({"compile_with_inductor": 0}):
        return torch.sin(x + noise)


def make_inputs():
    return (torch.randn(4, 4),)
