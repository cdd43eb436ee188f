"""The keys reach their transposed layout in one permute."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(q, k, v):
    with annotate(MARK):
        scores = q.transpose(1, 2) @ k.permute(0, 2, 3, 1)
        result = torch.softmax(scores * 0.3, -1) @ v.transpose(1, 2)
    return result


def make_inputs():
    q = torch.randn(2, 4, 4, 8)
    k = torch.randn(2, 4, 4, 8)
    v = torch.randn(2, 4, 4, 8)
    return (q, k, v)
