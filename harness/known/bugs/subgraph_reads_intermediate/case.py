"""A nested compile region reads, through a global, a tensor that the graph has computed."""

import torch

shift = None


@torch.compiler.nested_compile_region
def layer(t):
    return torch.sin(t) + shift


def fn(x):
    global shift
    shift = x * 0.5
    y = layer(x)
    shift = None
    return y


def make_inputs():
    return (torch.randn(4, 4),)
