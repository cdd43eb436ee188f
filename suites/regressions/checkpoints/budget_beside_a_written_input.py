"""Under a memory budget of zero, torch may save an activation once an input is written with gradients."""

import torch

SETTINGS = {"partitioner": "min_cut", "config": {"torch._functorch.config.activation_memory_budget": 0.0}}
NEEDS_TORCH = ("2.15", "a backward that gets past `recompute_from_written_input` here")


def fn(x, weight, total, step):
    y = torch.softmax(x @ weight, -1).sin()
    total.add_(step)
    return y, total.cos()


def make_inputs():
    x, weight, total, step = torch.randn(4, 4, 4).unbind()
    return x.clone(), weight.clone().requires_grad_(), total.clone(), step.clone().requires_grad_()


DEPTH = "partition"
