"""The backward of a marked op needs the draw again."""

import torch
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint

SETTINGS = {"config": {"torch._inductor.config.fallback_random": True}}


def block(x):
    return (x + torch.rand_like(x)).sin()


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return checkpoint(block, x, use_reentrant=False)


def make_inputs():
    return (torch.randn(4, requires_grad=True),)
