"""The body's one operand is taken for the list of all, so the error is another."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
DEPTH = "inductor"


@torch.compiler.nested_compile_region
def block(unused, x):
    return x.sin()


def fn(x, y):
    with annotate(MARK):
        first = block(y, x)
    return first, block(first, x)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True), torch.randn(4, 4))
