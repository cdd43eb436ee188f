"""A tensor constant in a graph that is pickled and loaded."""

import torch

SETTINGS = {"entry": "reload"}


def fn(v10):
    v15 = v10 * torch.tensor(1, dtype=v10.dtype)
    return v15


def make_inputs():
    return (torch.randn(4, 4),)
