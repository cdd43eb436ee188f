"""`contiguous()` after an op whose operands have different layouts."""

import torch

SETTINGS = {"entry": "make_fx"}


def fn(x, y):
    # Strides are not judged where an op of eager's is in no graph, so one copy has to stay.
    return torch.xlogy(x, y).contiguous(), y.clone()


def make_inputs():
    return (torch.randn(4, 4).mT, torch.rand(4, 4) + 1)
