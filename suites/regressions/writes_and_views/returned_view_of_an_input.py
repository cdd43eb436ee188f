"""A returned view of an input that a marked op reads too. Its tangent does not go through the backward graph."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x0, v4):
    v2 = x0.view_as(x0)
    with annotate(MARK):
        v10 = torch.sin(v4 + v2)
    return v2, v10


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(), torch.randn(4, 4).requires_grad_())
