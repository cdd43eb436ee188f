"""Export of `.mT` on an input."""

import torch

SETTINGS = {"entry": "export"}


def fn(x0):
    v1 = x0.mT
    return v1


def make_inputs():
    return (torch.randn(4, 4),)
