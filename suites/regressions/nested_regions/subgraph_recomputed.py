"""The backward recomputes a nested compile region, whose body the forward's pass has compiled already."""

import torch
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint

MARK = {"compile_with_inductor": 0}


@torch.compiler.nested_compile_region
def layer(x):
    with annotate(MARK):
        return x.sin()


def fn(x, y):
    return checkpoint(lambda x, y: (layer(x), layer(y)), x, y, use_reentrant=False)


def make_inputs():
    return torch.randn(4, 4).requires_grad_(), torch.randn(4, 4).requires_grad_()
