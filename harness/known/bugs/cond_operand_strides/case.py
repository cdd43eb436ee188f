"""A marked cond on the result of pooling a transposed tensor."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        pooled = torch.nn.functional.max_pool1d(x, 2)
        return torch.cond(pooled.sum() > 0, lambda a, b: b.sin(), lambda a, b: b.cos(), (pooled, pooled.sin()))


def make_inputs():
    return (torch.randn(4, 6).mT,)
