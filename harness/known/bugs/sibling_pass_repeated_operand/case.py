"""CSE merges the two operands of a subgraph that the sibling pass compiles."""

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options
from torch._inductor.decomposition import select_decomp_table

SETTINGS = {"partitioner": "min_cut", "marking": "subgraph"}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options(decompositions=select_decomp_table()))
def layer(a, b):
    return a.sin() + b


def fn(x):
    return layer(x.cos(), x.cos())


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)
