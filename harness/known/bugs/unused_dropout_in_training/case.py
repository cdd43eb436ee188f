"""A dropout that nothing reads, in a function with a gradient."""

import torch

SETTINGS = {"config": {"torch._inductor.config.fallback_random": True}}


def fn(x):
    torch.nn.functional.dropout(x, 0.5)
    return x.sin()


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)
