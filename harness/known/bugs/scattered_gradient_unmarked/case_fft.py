"""The backward doubles a part of the spectrum in place, and returns its real part."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
NEEDS_TORCH = ("2.14", "the fix of `backward_view_after_write`")


def fn(x):
    with annotate(MARK):
        return torch.fft.irfftn(x, dim=(0, -1))


def make_inputs():
    return (torch.randn(3, 4, 5, requires_grad=True),)
