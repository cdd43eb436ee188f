"""An unmarked op that runs in eager has the bits of a marked one. Nothing was merged."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


@torch.compiler.disable
def untraced(x):
    return x.sin()


def fn(x):
    y = untraced(x)
    with annotate(MARK):
        return y, x.sin()


def make_inputs():
    return (torch.randn(4, 4),)


DEPTH = "partition"
