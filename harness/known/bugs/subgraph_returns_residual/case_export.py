"""Export passes Dynamo's error on from another frame."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "export"}


@torch.compiler.nested_compile_region
def update_and_residual(t):
    return torch.sin(t), t


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.add(*update_and_residual(x))


def make_inputs():
    return (torch.randn(4),)
