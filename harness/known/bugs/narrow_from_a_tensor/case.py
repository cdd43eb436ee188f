"""The start is a tensor that the graph computes."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"config": {"torch._dynamo.config.capture_scalar_outputs": True}}


def fn(x, start):
    with annotate({"compile_with_inductor": 0}):
        return torch.narrow(x, 1, -start, 2)


def make_inputs():
    return torch.randn(3, 5), torch.tensor(-2)
