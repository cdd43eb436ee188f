"""A NaN in a query must reach the output."""

import torch
from torch.fx.traceback import annotate
from torch.nn.attention.flex_attention import flex_attention

MARK = {"compile_with_inductor": 0}


def fn(query, key, value):
    with annotate(MARK):
        return flex_attention(query, key, value)


def make_inputs():
    query, key, value = (torch.randn(1, 1, 16, 16) for _ in range(3))
    query[..., 0] = torch.nan
    return query, key, value
