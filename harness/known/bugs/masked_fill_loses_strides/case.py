"""A write in place must leave a transposed tensor's strides alone."""

import torch


def fn(x):
    return x.sin().masked_fill_(x > 0, 2)


def make_inputs():
    return (torch.randn(4, 4).mT,)
