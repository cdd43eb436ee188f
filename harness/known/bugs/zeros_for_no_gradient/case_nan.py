"""The zeros meet an infinity, so the backward that eager never visits is all NaN, as a value of the forward is."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, weight, total, other):
    with annotate(MARK):
        normed = torch.nn.functional.rms_norm(x, x.shape[-1:])
    total.copy_(normed * weight)
    return other.sin()


def make_inputs():
    x, other = torch.randn(4, 16, requires_grad=True), torch.randn(4, requires_grad=True)
    return x, torch.full((16,), torch.nan), torch.randn(4, 16), other
