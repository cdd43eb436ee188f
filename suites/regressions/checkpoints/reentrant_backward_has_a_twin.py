"""The backward inside a reentrant checkpoint takes the same cosine as an unmarked op."""

import torch
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        result = checkpoint(torch.sin, x, use_reentrant=True)
    _unused = torch.cos(x)
    return result


def make_inputs():
    return (torch.randn(4, requires_grad=True),)


DEPTH = "partition"
