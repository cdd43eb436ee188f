"""One nested compile region called under two ids. Each call should carry its own."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


@torch.compiler.nested_compile_region
def subgraph22(t14, t15):
    v21 = torch.sin(t14)
    return v21


def fn(x10, x11):
    with annotate(MARK):
        v23 = subgraph22(x10, x11)
        with annotate({"compile_with_inductor": {"inductor_region": 4}}):
            v28 = subgraph22(v23, x11)
    return v28


def make_inputs():
    return (torch.randn(4, 4), torch.randn(4, 4))
