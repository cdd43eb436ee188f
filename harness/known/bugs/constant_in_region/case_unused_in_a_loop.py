"""The constant is in the body of a marked loop, and nothing reads it."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"config": {"torch._dynamo.config.capture_scalar_outputs": True}}
DEPTH = "inductor"


def body(count, carry):
    _unused = carry * torch.tensor(0.5)
    return count + 1, carry.sin()


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.while_loop(lambda count, _: count < 2, body, (torch.zeros((), dtype=torch.int64), x))[1]


def make_inputs():
    return (torch.randn(4, 4),)
