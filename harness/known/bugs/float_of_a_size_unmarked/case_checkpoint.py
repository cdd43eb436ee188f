"""What the op loses is its checkpoint's tag."""

import torch
from torch.utils.checkpoint import checkpoint

SETTINGS = {"dynamic": True}


def block(x, size):
    return x @ (x * size**-0.5).mT


def fn(x):
    return checkpoint(block, x, x.shape[1], use_reentrant=False)


def make_inputs():
    return (torch.randn(7, 5, requires_grad=True),)
