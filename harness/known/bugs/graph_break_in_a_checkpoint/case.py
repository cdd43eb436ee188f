"""A graph break in a checkpointed block, outside its mark."""

import torch
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint

MARK = {"compile_with_inductor": 0}


def block(x):
    with annotate(MARK):
        y = x.sin() * x
    torch._dynamo.graph_break()
    return y


def fn(x):
    return checkpoint(block, x.cos(), use_reentrant=False) + 1


def make_inputs():
    return (torch.randn(4, 8, requires_grad=True),)
