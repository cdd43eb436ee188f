"""`corrcoef` itself runs in eager by design. The op after it should not."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        hidden = torch.corrcoef(x)
        return hidden.sin()


def make_inputs():
    return (torch.randn(3, 4),)
