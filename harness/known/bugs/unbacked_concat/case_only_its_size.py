"""The region reads the size of the concatenation, and no tensor."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"config": {"torch._dynamo.config.capture_dynamic_output_shape_ops": True}}
DEPTH = "inductor"


def fn(x, y):
    joined = torch.cat([x[x > 0], y[y < 0]])
    size = joined.shape
    with annotate(MARK):
        return torch.ones(size)


def make_inputs():
    return torch.randn(4, 4), torch.randn(4, 4)
