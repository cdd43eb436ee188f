"""The nested compile region's `round` is decomposed, which changes its last bits. It was not merged into its twin."""

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options
from torch._inductor.decomposition import select_decomp_table
from torch.fx.traceback import annotate

SETTINGS = {"marking": "subgraph"}
DEPTH = "partition"
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options(decompositions=select_decomp_table()))
def rounded(x):
    return torch.round(x, decimals=2)


def fn(x):
    first = rounded(x)
    with annotate({"compile_with_inductor": 0}):
        return first, torch.round(x, decimals=2)


def make_inputs():
    return (torch.randn(4, 4),)
