"""The backward of `minimum` compares its operands, one of which is recomputed."""

import torch
from torch.utils.checkpoint import checkpoint

SETTINGS = {"partitioner": "min_cut"}


def block(x, limit):
    return torch.minimum(x.sin(), limit)


def fn(x, limit):
    y = checkpoint(block, x, limit, use_reentrant=False)
    return checkpoint(torch.sin, y, use_reentrant=False)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True), torch.randn(4, 4))
