"""Half-precision operands, of which one is expanded and one transposed."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "make_fx"}


def fn(a, b, c):
    with annotate({"compile_with_inductor": 0}):
        v = b + a.sin()
        return v, c + v


def make_inputs():
    h = dict(dtype=torch.float16)
    return (
        torch.randn(3, 3, **h).mT.requires_grad_(),
        torch.randn(1, 3, **h).expand(3, 3).requires_grad_(),
        torch.randn(1, 3, **h).expand(3, 3).requires_grad_(),
    )


DEPTH = "inductor"
