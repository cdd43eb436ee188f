"""The sibling pass with its default options, on an op whose backward Inductor expects decomposed."""

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options

SETTINGS = {"marking": "subgraph"}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options())
def layer(t):
    return torch.tanh(t)


def fn(x):
    return layer(x)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
