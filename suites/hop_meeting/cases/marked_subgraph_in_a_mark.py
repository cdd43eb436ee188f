"""A marked nested compile region inside a mark: one region holds it whole."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
REGIONS = {"forward": 1}


@torch.compiler.nested_compile_region
def layer(t):
    with annotate(MARK):
        return torch.sin(t) * 2


def fn(x):
    with annotate(MARK):
        return torch.tanh(layer(x))


def make_inputs():
    return (torch.randn(4, 4),)
