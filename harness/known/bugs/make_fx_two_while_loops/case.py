"""Two while loops in a row under make_fx, with gradients."""

import torch

SETTINGS = {"entry": "make_fx"}


def while_loop27(t23, t24):
    v25 = torch.sin(t23)
    return v25


def while_loop39(t34, t35):
    v38 = torch.sin(t34)
    return v38


def fn(x1, v22):
    v28 = torch.while_loop(
        lambda i, t: i < 2, lambda i, t: (i + 1, while_loop27(t, x1)), (torch.zeros((), dtype=torch.int64), v22)
    )[1]
    v40 = torch.while_loop(
        lambda i, t: i < 2, lambda i, t: (i + 1, while_loop39(t, v22)), (torch.zeros((), dtype=torch.int64), v28)
    )[1]
    return v40


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(), torch.randn(4, 4).requires_grad_())
