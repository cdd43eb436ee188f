"""The zeros for an unused value meet its infinite derivative, and spoil the gradient that the input does get."""

import torch


def fn(x):
    y = x.sin()
    inverse = y.reciprocal()
    torch._dynamo.graph_break()
    _unused = inverse.sin()
    return y


def make_inputs():
    return (torch.tensor([0.0, 1.0], requires_grad=True),)
