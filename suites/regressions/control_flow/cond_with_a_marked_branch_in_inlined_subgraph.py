"""The `cond` in an inlined nested compile region has the mark that is round it there, and not its branch's."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
DEPTH = "partition"


def branch(t):
    with annotate(MARK):
        return t.sin()


@torch.compiler.nested_compile_region
def layer(x):
    with annotate({"compile_with_inductor": {"inductor_region": 1}}):
        return torch.cond(x.sum() > 0, branch, branch, (x,))


def fn(x):
    with annotate(MARK):
        return layer(x)


def make_inputs():
    return (torch.randn(4, 4),)
