"""A checkpointed block that notes something on an outer object, as the layers of transformers do."""

import torch
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint

seen = {}


def block(x):
    seen["block"] = True
    with annotate({"compile_with_inductor": 0}):
        return x.sin() * x


def fn(x):
    return checkpoint(block, x.cos(), use_reentrant=False) + 1


def make_inputs():
    return (torch.randn(4, 8, requires_grad=True),)
