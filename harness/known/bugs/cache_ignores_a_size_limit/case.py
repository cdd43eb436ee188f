"""The first call's code checks that at most 12 elements were picked. A later call has more."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"config": {"torch._dynamo.config.capture_dynamic_output_shape_ops": True}}
EVERY_CALL = True


def fn(x):
    picked = x[x > -1]
    count = picked.size(0)
    with annotate({"compile_with_inductor": 0}):
        return picked * count


def make_inputs():
    return (torch.rand(3, 4),)
