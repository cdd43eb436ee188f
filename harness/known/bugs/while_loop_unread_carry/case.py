"""A carry that the loop's body never reads, made by an op whose derivative is NaN."""

import torch

SETTINGS = {"config": {"torch._dynamo.config.capture_scalar_outputs": True}}


def fn(x, y):
    start = (torch.zeros((), dtype=torch.int64), torch.sin(x))
    _, last = torch.while_loop(lambda i, unread: i < 2, lambda i, unread: (i + 1, torch.sin(y)), start)
    return x + last


def make_inputs():
    return torch.randn(4, 4).fill_diagonal_(torch.inf).requires_grad_(), torch.randn(4, 4, requires_grad=True)
