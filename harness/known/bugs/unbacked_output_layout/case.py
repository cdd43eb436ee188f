"""`nonzero` lays its result out by columns."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"config": {"torch._dynamo.config.capture_dynamic_output_shape_ops": True}}


def fn(x):
    places = x.nonzero()
    with annotate({"compile_with_inductor": 0}):
        return places + 1


def make_inputs():
    return (torch.randn(3, 4),)
