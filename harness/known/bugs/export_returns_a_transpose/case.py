"""One result is an attribute of an input, and the other comes from the graph."""

import torch

SETTINGS = {"entry": "export"}


def fn(x, y):
    return x.mT, y.sin()


def make_inputs():
    return torch.randn(3, 4), torch.randn(4)
