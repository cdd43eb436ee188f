"""A mark inside a branch of torch.cond, with gradients."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def cond14(t10, t11):
    v13 = torch.sin(t11)
    return v13


def cond33(t15, t16):
    with annotate(MARK):
        v24 = torch.sin(t16 + t16)
    return v24


def fn(x0, v9):
    v34 = torch.cond(x0.sum() > 0, cond14, cond33, (x0, v9))
    return v34


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(), torch.randn(4, 4).requires_grad_())
