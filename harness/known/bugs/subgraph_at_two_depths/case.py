"""One nested compile region, called directly and from another."""

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options
from torch._inductor.decomposition import select_decomp_table

SETTINGS = {"marking": "subgraph"}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options(decompositions=select_decomp_table()))
def subgraph9(t4, t5):
    v8 = t4 + t5
    return v8


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options(decompositions=select_decomp_table()))
def subgraph21(t17, t18):
    v19 = subgraph9(t17, t18)
    return v19


def fn(x0, x1):
    v16 = subgraph9(x0, x1)
    v22 = subgraph21(x0, v16)
    return v22


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(), torch.randn(4, 4).requires_grad_())
