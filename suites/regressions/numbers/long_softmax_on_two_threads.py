"""The rounding of a long row's one sum moves all its elements to the same side."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"config": {"torch._inductor.config.cpp.threads": 2}}


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.softmax(x, 0)


def make_inputs():
    return (torch.randn(4099, 2).abs().neg().sub(1)[..., 0],)


EVERY_CALL = True
