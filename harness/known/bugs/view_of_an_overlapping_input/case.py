"""One input is a slice of another, which is written."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(whole, tail):
    with annotate(MARK):
        whole.mul_(3)
        result = tail[1]
    return result


def make_inputs():
    whole = torch.randn(5, 4)
    tail = whole[2:]
    return (whole, tail)
