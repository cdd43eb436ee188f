"""The backward of a marked view, after a backward formula that writes in place."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x11, v2):
    with annotate(MARK):
        v9 = v2.permute(1, 2, 3, 0)
        v12 = torch.maximum(v9, x11)
    return v12


def make_inputs():
    return (torch.randn(4, 4, 5, 2).requires_grad_(), torch.randn(2, 4, 4, 5).requires_grad_())
