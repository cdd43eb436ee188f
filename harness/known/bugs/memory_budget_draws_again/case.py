"""Dropout with no memory for activations. The backward must use the forward's mask."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {
    "partitioner": "min_cut",
    "config": {"torch._inductor.config.fallback_random": True, "torch._functorch.config.activation_memory_budget": 0.0},
}


def fn(x):
    with annotate(MARK):
        return torch.nn.functional.dropout(x, 0.5)


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)
