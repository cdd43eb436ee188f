"""A marked classification loss."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(logits, labels):
    with annotate(MARK):
        return F.cross_entropy(logits * 2, labels)


def make_inputs():
    return torch.randn(6, 5, requires_grad=True), torch.randint(5, (6,))
