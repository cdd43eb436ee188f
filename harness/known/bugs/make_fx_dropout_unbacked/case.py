"""Dropout of a tensor whose size depends on data."""

import torch

SETTINGS = {"entry": "make_fx", "config": {"torch._dynamo.config.capture_dynamic_output_shape_ops": True}}


def fn(x):
    return torch.nn.functional.dropout(x[x > 0], 0.25)


def make_inputs():
    return (torch.randn(4, 4),)
