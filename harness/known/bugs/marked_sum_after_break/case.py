"""Two gradients are summed in a decorated function that holds a graph break."""

import torch
from torch.fx.traceback import annotate_fn

MARK = {"compile_with_inductor": 0}


@annotate_fn(MARK)
def block(x):
    y, z = x.sin(), x.cos()
    torch._dynamo.graph_break()
    return y, z


def fn(x):
    return block(x)


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)
