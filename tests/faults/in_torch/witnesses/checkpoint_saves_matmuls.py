"""A checkpointed matmul between two pointwise ops."""

import torch
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint

MARK = {"compile_with_inductor": 0}


def fn(x, w):
    with annotate(MARK):
        return checkpoint(lambda t: torch.sin(torch.cos(t) @ w), x, use_reentrant=False)


def make_inputs():
    return torch.randn(16, 16, requires_grad=True), torch.randn(16, 16, requires_grad=True)
