"""scan under make_fx."""

import torch
from torch._higher_order_ops.scan import scan

SETTINGS = {"entry": "make_fx"}


def scan49(t44, t45):
    v46 = torch.sin(t44)
    return v46


def fn(w10, x11):
    v50 = scan(lambda t, u: (scan49(t, u), t + u), w10, torch.stack([x11, w10]))[0]
    return v50


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(), torch.randn(4, 4))
