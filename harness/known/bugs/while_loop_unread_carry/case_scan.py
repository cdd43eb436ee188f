"""The second step of a `scan` never reads the first one's carry either."""

import torch
from torch._higher_order_ops import scan


def fn(carry, rows):
    return scan(lambda carry, row: (row.sin(), carry + row), carry, rows)[0]


def make_inputs():
    return torch.randn(2), torch.tensor([[torch.inf, 1.0], [2.0, 3.0]], requires_grad=True)
