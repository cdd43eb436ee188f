"""A copy of an input that a custom op has just written. A later write to the input must leave the copy alone."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "make_fx"}


@torch.library.custom_op(f"{__name__}::accumulate_", mutates_args=["total"])
def accumulate_(total: torch.Tensor, term: torch.Tensor) -> None:
    total.add_(term)


def fn(total, term):
    with annotate({"compile_with_inductor": 0}):
        accumulate_(total, term)
        return total.clone()


def make_inputs():
    return torch.randn(4, 4), torch.randn(4, 4)
