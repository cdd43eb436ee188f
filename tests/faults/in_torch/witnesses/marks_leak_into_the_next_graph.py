"""A marked graph, and an unmarked one after a graph break."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        x = torch.sin(x)
    torch._dynamo.graph_break()
    return torch.cos(x)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
