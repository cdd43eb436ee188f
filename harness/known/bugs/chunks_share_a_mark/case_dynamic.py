"""The chunks' sizes are symbols."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"dynamic": True}


def fn(x, w):
    total = 0
    for chunk in x.chunk(8):
        scores = chunk @ w
        with annotate(MARK):
            part = scores.logsumexp(-1)
        total = total + part.sum()
    return total


def make_inputs():
    return (torch.randn(512, 4), torch.randn(4, 1024))
