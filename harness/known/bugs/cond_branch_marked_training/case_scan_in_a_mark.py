"""The body of a scan has a mark of its own, and the scan is in another."""

import torch
from torch._higher_order_ops.scan import scan
from torch.fx.traceback import annotate


def step(carry, row):
    with annotate({"compile_with_inductor": {"inductor_region": 1}}):
        y = torch.sin(row)
    return torch.tanh(y + carry), carry + row


def fn(x, rows):
    with annotate({"compile_with_inductor": 0}):
        return scan(step, x, rows)[0]


def make_inputs():
    return torch.randn(5, requires_grad=True), torch.randn(2, 5, requires_grad=True)
