"""The gradient of this loss is computed as `sigmoid(x) - 1`, so a small one has the error of numbers near 1."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate


def fn(x, target):
    with annotate({"compile_with_inductor": 0}):
        return F.soft_margin_loss(x, target)


def make_inputs():
    return torch.linspace(3, 9, 200).requires_grad_(), torch.ones(200)
