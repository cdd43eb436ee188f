"""Flex attention's backward, with a learnt bias that `score_mod` captures."""

import torch
from torch.fx.traceback import annotate
from torch.nn.attention.flex_attention import flex_attention


def fn(q, k, bias):
    with annotate({"compile_with_inductor": 0}):
        return flex_attention(torch.sin(q), k, k * 2, score_mod=lambda score, b, h, at, to: score + bias[to])


def make_inputs():
    return [torch.randn(shape, requires_grad=True) for shape in [(1, 2, 8, 16), (1, 2, 8, 16), (8,)]]
