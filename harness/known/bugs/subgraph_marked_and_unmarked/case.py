"""One nested compile region, called once inside a mark and once outside."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


@torch.compiler.nested_compile_region
def subgraph13(t3, t4):
    v5 = torch.sin(t4)
    return v5


def fn(x0, v27):
    with annotate(MARK):
        v28 = subgraph13(x0, v27)
    v36 = subgraph13(x0, v27)
    return v28, v36


def make_inputs():
    return (torch.randn(4, 4), torch.randn(4, 4))
