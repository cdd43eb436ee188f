"""The mask that the antidote saves equals the result of a comparison."""

import torch
import torch.nn.functional as F

SETTINGS = {
    "partitioner": "min_cut",
    "config": {"torch._inductor.config.fallback_random": True, "torch._functorch.config.activation_memory_budget": 0.0},
}


def fn(x1, v3):
    v7 = F.dropout(v3, 0.25)
    _v8 = v3 <= 1
    _v9 = torch.sin(x1)
    return v7


def make_inputs():
    return (torch.randn(6), torch.randn(()).requires_grad_())
