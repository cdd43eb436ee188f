"""A marked float64 bernoulli, with Inductor told to draw as eager does."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"config": {"torch._inductor.config.fallback_random": True}}


def fn(x0):
    with annotate(MARK):
        v7 = torch.bernoulli(torch.full_like(x0, 0.5))
    return v7


def make_inputs():
    return (torch.randn(4, 4, dtype=torch.float64),)
