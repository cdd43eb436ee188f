"""The branch that is taken does not read the root, whose derivative is infinite at zero."""

import torch


def then(root, x):
    return root.sin()


def otherwise(root, x):
    return x.sin()


def fn(x):
    return torch.cond(x.sum() < 0, then, otherwise, (x.sqrt(), x))


def make_inputs():
    return (torch.randn(4, 4).relu().requires_grad_(),)
