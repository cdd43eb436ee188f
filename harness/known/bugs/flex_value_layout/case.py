"""Flex attention's value is computed in the same region, from a transposed tensor."""

import torch
from torch.fx.traceback import annotate
from torch.nn.attention.flex_attention import flex_attention


def fn(query, key):
    with annotate({"compile_with_inductor": 0}):
        return flex_attention(query, key, key * 2)


def make_inputs():
    return torch.randn(1, 1, 16, 16), torch.randn(1, 1, 16, 16).mT
