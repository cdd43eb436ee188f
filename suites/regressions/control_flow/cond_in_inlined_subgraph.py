"""A nested compile region that is called once is inlined. The `cond` in it keeps the mark that is round it there."""

import torch
from torch.fx.traceback import annotate


@torch.compiler.nested_compile_region
def layer(x):
    with annotate({"compile_with_inductor": {"inductor_region": 1}}):
        return torch.cond(x.sum() > 0, lambda t: t.sin(), lambda t: t.cos(), (x,))


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return layer(x)


def make_inputs():
    return (torch.randn(4, 4),)


DEPTH = "partition"
