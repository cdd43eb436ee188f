"""In float16 a sum of gradients in the unmarked call comes near a value of the marked call's backward."""

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options
from torch._inductor.decomposition import select_decomp_table
from torch.fx.traceback import annotate

SETTINGS = {"marking": "subgraph"}
DEPTH = "partition"
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options(decompositions=select_decomp_table()))
def inner(x, y):
    return torch.sin(torch.hypot(y, torch.sigmoid(x) + 0.5) + y)


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options(decompositions=select_decomp_table()))
def outer(x, y):
    return torch.sin(torch.sin(inner(x, y)) + y)


def fn(x):
    y = torch.sin(x)
    z = outer(x, y)
    with annotate({"compile_with_inductor": 0}):
        return inner(z, y)


def make_inputs():
    return (torch.randn(4, 4, dtype=torch.float16).mul(1e-4).requires_grad_(),)
