"""The same op under two region ids, under the default partitioner."""

import torch
from torch.fx.traceback import annotate

REGIONS = {"forward": 2, "backward": 2}


def fn(x):
    with annotate({"compile_with_inductor": {"inductor_region": 0}}):
        first = torch.sin(x)
    with annotate({"compile_with_inductor": {"inductor_region": 1}}):
        second = torch.sin(x)
    return first * second


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)


REGIONS_UNTIL = {"2.11": {"forward": 1, "backward": 1}}  # which has no region ids
