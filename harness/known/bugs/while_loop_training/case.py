"""A while loop with gradients beside a marked op, with default configs."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def while_loop14(t9, t10):
    v13 = torch.sin(t9)
    return v13


def fn(x0, v8):
    v15 = torch.while_loop(
        lambda i, t: i < 2, lambda i, t: (i + 1, while_loop14(t, v8)), (torch.zeros((), dtype=torch.int64), x0)
    )[1]
    with annotate(MARK):
        v19 = torch.sin(x0)
    return v19, v15


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(), torch.randn(4, 4).requires_grad_())
