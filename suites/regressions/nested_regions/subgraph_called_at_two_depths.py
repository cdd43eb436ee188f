"""One nested compile region is called at the top and from inside another. Its body is compiled once."""

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options
from torch._inductor.decomposition import select_decomp_table

SETTINGS = {"marking": "subgraph"}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True
OPTIONS = get_invoke_subgraph_compile_options(decompositions=select_decomp_table())


@torch.compiler.nested_compile_region(options=OPTIONS)
def inner(x):
    return x.sin()


@torch.compiler.nested_compile_region(options=OPTIONS)
def outer(x):
    return inner(x).cos()


def fn(x):
    return outer(inner(x))


def make_inputs():
    return (torch.randn(4),)
