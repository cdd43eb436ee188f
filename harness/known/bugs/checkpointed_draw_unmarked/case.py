"""Dropout in a checkpointed block inside a mark."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint

MARK = {"compile_with_inductor": 0}
SETTINGS = {"partitioner": "min_cut", "config": {"torch._inductor.config.fallback_random": True}}


def block1(v8):
    v14 = F.dropout(v8, 0.5)
    return v14


def fn(x3):
    with annotate(MARK):
        v8 = torch.tanh(x3)
        v14 = checkpoint(block1, v8, use_reentrant=False)
    return v14


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)
