"""Checkpointing under make_fx. The recomputed unmarked op should stay unmarked."""

import torch
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}


def block1(x0):
    v5 = torch.sin(x0)
    with annotate(MARK):
        v17 = torch.sin(v5)
    return v17


def fn(x0):
    v17 = checkpoint(block1, x0, use_reentrant=False)
    return v17


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)
