"""Export with a 0-d float64 input."""

import torch

SETTINGS = {"entry": "export"}


def fn(x30):
    return x30


def make_inputs():
    return (torch.randn((), dtype=torch.float64),)
