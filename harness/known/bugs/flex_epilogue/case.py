"""flex_attention and a pointwise op on its result, both returned from one region."""

import torch
from torch.fx.traceback import annotate
from torch.nn.attention.flex_attention import flex_attention

SETTINGS = {"entry": "make_fx"}


def causal(score, batch, head, query, key):
    return torch.where(query >= key, score, -float("inf"))


def fn(x8, x9):
    with annotate({"compile_with_inductor": {"inductor_region": -1}}):
        v10 = flex_attention(x8, x9, x9 * 2, score_mod=causal)
        v11 = torch.sigmoid(v10)
    return v10, v11


def make_inputs():
    return (torch.randn(1, 2, 16, 16), torch.randn(1, 2, 16, 16))
