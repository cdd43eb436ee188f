"""A while loop inside a checkpointed block."""

import torch
from torch.utils.checkpoint import checkpoint


def while_loop20(t15, t16):
    v19 = torch.sin(t16)
    return v19


def block1(x1, v14):
    v21 = torch.while_loop(
        lambda i, t: i < 2, lambda i, t: (i + 1, while_loop20(t, v14)), (torch.zeros((), dtype=torch.int64), x1)
    )[1]
    return v21


def fn(x1, v14):
    v21 = checkpoint(block1, x1, v14, use_reentrant=False)
    return v21


def make_inputs():
    return (torch.randn(4, 4), torch.randn(4, 4))
