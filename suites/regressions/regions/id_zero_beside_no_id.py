"""Zero is an id like any other, so these are two regions."""

import torch
from torch.fx.traceback import annotate

DEPTH = "partition"
NEEDS_TORCH = ("2.12", "`inductor_region`")


def fn(x):
    with annotate({"compile_with_inductor": {"inductor_region": 0}}):
        x = torch.sin(x)
    with annotate({"compile_with_inductor": 0}):
        return torch.cos(x)


def make_inputs():
    return (torch.randn(4, 4),)
