"""A marked draw that nothing reads must still move the generator on."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx", "config": {"torch._inductor.config.fallback_random": True}}


def fn(x):
    with annotate(MARK):
        torch.empty_like(x).bernoulli_(0.75)
        return x + torch.rand_like(x)


def make_inputs():
    return (torch.randn(4, 4),)
