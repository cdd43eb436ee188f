"""A marked nested compile region reads an attribute that is bound anew before each call."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


class Context:
    shift = None


context = Context()


@torch.compiler.nested_compile_region
def layer(t):
    with annotate(MARK):
        return torch.sin(t) + context.shift


def fn(x, first, second):
    context.shift = first
    y = layer(x)
    context.shift = second
    y = layer(y)
    context.shift = None
    return y


def make_inputs():
    return tuple(torch.randn(4, 4) for _ in range(3))
