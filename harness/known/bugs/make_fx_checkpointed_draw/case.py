"""Dropout in a checkpointed block under make_fx."""

import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

SETTINGS = {"entry": "make_fx", "config": {"torch._inductor.config.fallback_random": True}}


def block1(x5):
    v20 = F.dropout(x5, 0.25)
    return v20


def fn(x5):
    v20 = checkpoint(block1, x5, use_reentrant=False)
    return v20


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)
