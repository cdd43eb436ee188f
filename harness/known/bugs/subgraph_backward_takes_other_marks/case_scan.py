"""The backward of an unmarked `scan` gets the marks of the op after it, with no autograd.Function about."""

import torch
from torch._higher_order_ops import scan
from torch.fx.traceback import annotate

SETTINGS = {"config": {"torch._dynamo.config.capture_scalar_outputs": True}}
DEPTH = "trace"


def fn(x, y):
    carry, _ = scan(lambda carry, row: (carry.sin(), carry + row), x, torch.stack([y, x]))
    with annotate({"compile_with_inductor": 0}):
        return carry.float()


def make_inputs():
    return tuple(torch.randn(4, 4, dtype=torch.bfloat16, requires_grad=True) for _ in range(2))
