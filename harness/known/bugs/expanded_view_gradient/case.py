"""A view of an input whose rows share memory. Each row should get its own gradient."""

import torch

SETTINGS = {"dynamic": True}


def fn(x):
    return x.expand(2, *x.shape)


def make_inputs():
    return (torch.randn(1, 4).expand(4, 4).requires_grad_(),)
