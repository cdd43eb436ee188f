"""A graph break in a function that has `annotate_fn`."""

import torch
from torch.fx.traceback import annotate_fn

MARK = {"compile_with_inductor": 0}


@annotate_fn(MARK)
def block1(x18):
    v27 = torch.sin(x18)
    torch._dynamo.graph_break()
    return v27


def fn(x18):
    v27 = block1(x18)
    return v27


def make_inputs():
    return (torch.randn(4, 4),)
