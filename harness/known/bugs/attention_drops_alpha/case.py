"""The bias is added with a factor."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(q, k, v, bias):
    with annotate(MARK):
        scores = torch.add(q @ k.transpose(-2, -1) / 2.0, bias, alpha=3)
        result = scores.softmax(-1) @ v
    return result


def make_inputs():
    q = torch.randn(2, 4, 4, 8)
    k = torch.randn(2, 4, 4, 8)
    v = torch.randn(2, 4, 4, 8)
    bias = torch.randn(4, 4)
    return (q, k, v, bias)
