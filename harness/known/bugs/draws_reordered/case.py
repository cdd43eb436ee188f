"""A marked draw, an unmarked draw, then a marked op on both. The draws must keep their order."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"config": {"torch._inductor.config.fallback_random": True}}


def fn(x):
    with annotate(MARK):
        first = torch.rand_like(x)
    second = torch.rand_like(x)
    with annotate(MARK):
        return first - second


def make_inputs():
    return (torch.randn(4, 4),)


REGIONS = {"forward": 1}
