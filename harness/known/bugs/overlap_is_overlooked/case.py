"""One input is a block of another, which is written."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(whole, block):
    with annotate(MARK):
        whole.add_(1)
        return block.sin()


def make_inputs():
    whole = torch.randn(8, 6)
    return (whole, whole[1:, 2:])
