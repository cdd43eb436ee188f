"""`round` with `decimals`, in a nested compile region whose options name no decompositions."""

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options

SETTINGS = {"marking": "subgraph"}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options())
def block(x, y):
    return torch.round(x, decimals=2) + y


def fn(x, y):
    return block(x, y)


def make_inputs():
    return torch.randn(4, 4), torch.randn(4, 4, requires_grad=True)
