"""Two scans over tensors of different ranks under make_fx, of which the second is marked."""

import torch
from torch._higher_order_ops.scan import scan
from torch.fx.traceback import annotate

SETTINGS = {"entry": "make_fx", "config": {"torch._dynamo.config.capture_scalar_outputs": True}}


def fn(x, y):
    first, _ = scan(lambda carry, row: (carry.sin(), carry + row), x, torch.stack([x, x]))
    with annotate({"compile_with_inductor": 0}):
        second, _ = scan(lambda carry, row: (row.sin(), carry + row), y, torch.stack([y, y]))
    return first, second


def make_inputs():
    return torch.randn(5), torch.randn(5, 2)
