"""In eval mode a dropout returns its operand, and not a copy."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        y = x.sin()
    return y, torch.nn.functional.dropout(x, training=False)


def make_inputs():
    return (torch.randn(4, 4),)
