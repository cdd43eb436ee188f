"""A while loop whose carry starts without a gradient and gains one."""

import torch


def while_loop8(t4, t5):
    v7 = t4 + t5
    return v7


def fn(x0, x1):
    v9 = torch.while_loop(
        lambda i, t: i < 2, lambda i, t: (i + 1, while_loop8(t, x1)), (torch.zeros((), dtype=torch.int64), x0)
    )[1]
    return v9


def make_inputs():
    return (torch.randn(4, 4), torch.randn(4, 4).requires_grad_())
