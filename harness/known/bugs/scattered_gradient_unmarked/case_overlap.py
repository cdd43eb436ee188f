"""Under `torch.compile`, with elements that overlap."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
NEEDS_TORCH = ("2.14", "the fix of `backward_view_after_write`")


def fn(x):
    with annotate(MARK):
        return torch.as_strided_copy(x, (2, 2, 2, 2), (1, 1, 1, 1))


def make_inputs():
    return (torch.randn(16, requires_grad=True),)
