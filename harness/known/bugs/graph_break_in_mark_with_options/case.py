"""A graph break in a mark whose value is a dict."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": {"inductor_region": 1}}


def fn(x):
    with annotate(MARK):
        a = torch.sin(x)
        torch._dynamo.graph_break()
        return torch.tanh(a)


def make_inputs():
    return (torch.randn(4, 4),)
