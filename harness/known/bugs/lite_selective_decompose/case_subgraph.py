"""The annotation that pairs a nested compile region with its backward is lost too."""

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options
from torch._inductor.decomposition import select_decomp_table

SETTINGS = {"marking": "subgraph", "config": {"torch._functorch.config.selective_decompose": True}}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options(decompositions=select_decomp_table()))
def block(x):
    return x.sin()


def fn(x):
    return block(x).cos()


def make_inputs():
    return (torch.randn(4, requires_grad=True),)
