"""A custom op outside the mark, in a job that saves its compiled graph."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "reload"}


@torch.library.custom_op("regressions::halve", mutates_args=())
def halve(x: torch.Tensor) -> torch.Tensor:
    return x / 2


halve.register_fake(torch.empty_like)


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        y = torch.sin(x)
    return halve(y)


def make_inputs():
    return (torch.randn(4, 4),)
