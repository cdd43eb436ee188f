"""A tensor constant in a subgraph that the sibling pass compiles."""

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options

SETTINGS = {"marking": "subgraph"}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options())
def subgraph10(t2, t3):
    v7 = t3 * torch.tensor(0.1, dtype=t3.dtype)
    return v7


def fn(x0, x1):
    v11 = subgraph10(x0, x1)
    return v11


def make_inputs():
    return (torch.randn(4, 4), torch.randn(4, 4))
