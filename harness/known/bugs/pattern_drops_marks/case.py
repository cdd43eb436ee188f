"""The backward of `cumprod` scatters into a constant, which one of Inductor's patterns rewrites."""

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options
from torch._inductor.decomposition import select_decomp_table
from torch.fx.traceback import annotate

SETTINGS = {"marking": "subgraph"}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options(decompositions=select_decomp_table()))
def block(x):
    with annotate({"stage": 0}):
        return torch.cumprod(x, 0)


def fn(x):
    return block(x)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
