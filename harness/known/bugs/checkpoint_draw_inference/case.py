"""A random op in a checkpointed block, without gradients."""

import torch
from torch.utils.checkpoint import checkpoint

SETTINGS = {"config": {"torch._inductor.config.fallback_random": True}}


def block1(x0):
    v8 = x0 + torch.rand_like(x0)
    return v8


def fn(x0):
    v8 = checkpoint(block1, x0, use_reentrant=False)
    return v8


def make_inputs():
    return (torch.randn(4, 4),)
