"""A policy saves the sigmoid, and the budget is zero."""

import torch
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

SETTINGS = {"partitioner": "min_cut", "config": {"torch._functorch.config.activation_memory_budget": 0.0}}


def policy():
    return create_selective_checkpoint_contexts([torch.ops.aten.sigmoid.default])


def fn(x):
    return checkpoint(lambda t: t.sigmoid() + 0.5, x, use_reentrant=False, context_fn=policy)


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)
