"""A while loop's result goes into a nested compile region, with gradients."""

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options
from torch._inductor.decomposition import select_decomp_table

SETTINGS = {"marking": "subgraph", "config": {"torch._dynamo.config.capture_scalar_outputs": True}}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True


def while_loop27(t23, t24):
    v26 = torch.sin(t24)
    return v26


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options(decompositions=select_decomp_table()))
def subgraph34(t29, t30):
    v33 = t29 + t30
    return v33


def fn(x0, v14):
    v28 = torch.while_loop(
        lambda i, t: i < 2, lambda i, t: (i + 1, while_loop27(t, x0)), (torch.zeros((), dtype=torch.int64), v14)
    )[1]
    v35 = subgraph34(v14, v28)
    return v35


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(), torch.randn(4, 4).requires_grad_())
