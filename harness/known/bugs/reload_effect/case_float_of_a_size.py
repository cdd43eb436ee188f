"""The cache also refuses the backward of attention whose scale comes from a dynamic size."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "reload", "dynamic": True}
DEPTH = "inductor"
NEEDS_TORCH = ("2.16", "a marked float of a size that gets as far as saving")


def fn(x):
    with annotate(MARK):
        return torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
