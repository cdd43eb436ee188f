"""A marked loop whose carry and captured tensor are equal, so that min-cut's CSE merges them."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"partitioner": "min_cut", "config": {"torch._dynamo.config.capture_scalar_outputs": True}}


def fn(x):
    with annotate(MARK):
        carry, step = x.tanh(), x.tanh()
        start = torch.zeros((), dtype=torch.int64)
        return torch.while_loop(lambda i, t: i < 2, lambda i, t: (i + 1, t + step), (start, carry))[1]


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
