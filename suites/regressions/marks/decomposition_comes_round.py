"""Inside the second `logsigmoid`, `-abs(y)` is `y` again. It is still no part of the first."""

import torch
import torch.nn.functional as F
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options
from torch._inductor.decomposition import select_decomp_table
from torch.fx.traceback import annotate

SETTINGS = {"marking": "subgraph"}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options(decompositions=select_decomp_table()))
def block(x):
    y = F.logsigmoid(x)
    with annotate({"compile_with_inductor": 0}):
        return F.logsigmoid(y)


def fn(x):
    return block(x)


def make_inputs():
    return (torch.randn(4, 4),)


DEPTH = "partition"
