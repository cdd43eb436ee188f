"""An annotation inside flex attention's `score_mod`."""

import torch
from torch.fx.traceback import annotate
from torch.nn.attention.flex_attention import flex_attention


def capped(score, batch, head, query, key):
    with annotate({"stage": 1}):
        return score.tanh()


def fn(x):
    return flex_attention(x, x, x, score_mod=capped)


def make_inputs():
    return (torch.randn(1, 2, 8, 16),)
