"""Two checkpoints begin with the same op. Neither should save its result."""

import torch
from torch.utils.checkpoint import checkpoint

SETTINGS = {"partitioner": "min_cut"}


def squashed(t):
    return torch.sin(t) * t


def fn(x):
    return checkpoint(squashed, x, use_reentrant=False), checkpoint(squashed, x, use_reentrant=False)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
