"""A nested compile region, called twice inside a mark, whose backward needs its input."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


@torch.compiler.nested_compile_region
def subgraph25(t9, t10):
    v24 = torch.sin(t10)
    return v24


def fn(x3, v8):
    with annotate(MARK):
        v26 = subgraph25(x3, v8)
        v29 = subgraph25(v8, v26)
        v31 = torch.sin(v29)
    return v31


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(), torch.randn(4, 4).requires_grad_())
