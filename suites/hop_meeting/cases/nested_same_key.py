"""The same key twice: the inner value replaces the outer one whole."""

import torch
from torch.fx.traceback import annotate

REGIONS = {"forward": 3, "backward": 3}


def fn(x):
    with annotate({"compile_with_inductor": {"inductor_region": 0}}):
        a = torch.sin(x)
        with annotate({"compile_with_inductor": {"inductor_region": 1}}):
            b = torch.exp(a)
        return torch.tanh(b)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)


REGIONS_UNTIL = {"2.11": {"forward": 1, "backward": 1}}  # which has no region ids
