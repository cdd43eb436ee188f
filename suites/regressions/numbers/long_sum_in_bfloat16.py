"""Its terms must be added in float32, or the sum stops growing."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return x.sum(-1), x.sum(0)


def make_inputs():
    return (torch.rand(300, 1000).bfloat16(),)
