"""The backward of the region returns the gradient that it was given, as a copy that eager never makes."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


@torch.compiler.nested_compile_region
def shifted(t, shift):
    return torch.sin(t) + shift


def fn(x, shift):
    with annotate(MARK):
        y = shifted(shifted(x, shift), x)
    return torch.sin(y), x


def make_inputs():
    return torch.randn(4, 4, requires_grad=True), torch.randn(4, 4, requires_grad=True)


DEPTH = "partition"
