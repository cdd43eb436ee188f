"""The kernel adds a float16 draw as it was in float32, and hands it out rounded."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return x + torch.rand_like(x)


def make_inputs():
    return (torch.randn(16, 16, dtype=torch.float16),)
