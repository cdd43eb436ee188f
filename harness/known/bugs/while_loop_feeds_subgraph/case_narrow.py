"""The symbol in the storage offset is the start of a `narrow`."""

import torch
from torch.utils.checkpoint import checkpoint

NEEDS_TORCH = ("2.13", "a `narrow` that is traced with its start as a symbol")


def fn(x, start):
    return checkpoint(torch.sin, x.narrow(0, start, 2), use_reentrant=False)


def make_inputs():
    return torch.randn(5, 5), torch.tensor(2)
