"""One of the operands with different layouts holds integers."""

import torch

SETTINGS = {"entry": "make_fx"}


def fn(x, y):
    return torch.xlogy(x, y).contiguous(), y.clone()


def make_inputs():
    return (torch.randint(1, 9, (4, 4), dtype=torch.int8).mT, torch.rand(4, 4) + 1)
