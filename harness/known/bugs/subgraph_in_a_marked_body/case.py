"""Each nested region is called twice, so that neither is inlined."""

import torch
from torch.fx.traceback import annotate


@torch.compiler.nested_compile_region
def inner(t):
    return t.sin()


@torch.compiler.nested_compile_region
def outer(t):
    with annotate({"compile_with_inductor": 0}):
        return inner(inner(t))


def fn(x):
    return outer(outer(x))


def make_inputs():
    return (torch.randn(4, requires_grad=True),)
