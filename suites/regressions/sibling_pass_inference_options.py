"""A nested compile region with other options for its backward, in a graph that has none."""

import functools

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options

SETTINGS = {"marking": "subgraph"}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True
options = get_invoke_subgraph_compile_options({"max_fusion_size": 5})
options.bw_compiler = functools.partial(options.bw_compiler, inductor_config_patches={"max_fusion_size": 7})


@torch.compiler.nested_compile_region(options=options)
def layer(t):
    return torch.sin(t) * 2


def fn(x):
    return layer(x)


def make_inputs():
    return (torch.randn(4, 4),)
