"""Two marked layers under a memory budget of zero."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"partitioner": "min_cut", "config": {"torch._functorch.config.activation_memory_budget": 0.0}}


def fn(x, w):
    with annotate(MARK):
        return torch.sin(torch.sin(x @ w) @ w)


def make_inputs():
    return torch.randn(16, 16, requires_grad=True), torch.randn(16, 16, requires_grad=True)
