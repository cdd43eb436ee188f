"""Without Dynamo the error is raised in another place."""

import torch

SETTINGS = {"entry": "make_fx"}


def fn(x):
    return torch.arange(0.5, 7.5, 0.3, dtype=torch.uint8).sum() + x


def make_inputs():
    return (torch.randn(4, 6),)
