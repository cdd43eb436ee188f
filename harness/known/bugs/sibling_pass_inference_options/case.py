"""A nested compile region with other options for its backward, in a graph that has none."""

import dataclasses

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options

SETTINGS = {"marking": "subgraph"}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True
options = get_invoke_subgraph_compile_options({"max_autotune": True})
for_the_backward = get_invoke_subgraph_compile_options({"fallback_by_default": True})
options = dataclasses.replace(options, bw_compiler=for_the_backward.bw_compiler)


@torch.compiler.nested_compile_region(options=options)
def layer(t):
    return torch.sin(t) * 2


def fn(x):
    return layer(x)


def make_inputs():
    return (torch.randn(4, 4),)
