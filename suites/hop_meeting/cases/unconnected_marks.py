"""Two marked ops with no path between them, and an unmarked op in the middle."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
REGIONS = {"forward": 1, "backward": 1}


def fn(x, y):
    with annotate(MARK):
        a = torch.sin(x)
    middle = torch.exp(x)
    with annotate(MARK):
        b = torch.cos(y)
    return a, middle, b


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True), torch.randn(4, 4, requires_grad=True))
