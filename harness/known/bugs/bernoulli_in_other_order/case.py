"""Dropout of a transposed tensor, with Inductor told to draw as eager does."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx", "config": {"torch._inductor.config.fallback_random": True}}


def fn(x):
    with annotate(MARK):
        return torch.randn(x.shape), torch.nn.functional.dropout(x, 0.5)


def make_inputs():
    return (torch.randn(4, 4).mT,)
