"""`narrow` reads its start from a tensor."""

import torch
from torch.fx.traceback import annotate


def fn(x, start):
    with annotate({"compile_with_inductor": 0}):
        y = x.sin()
    return torch.narrow(y, -1, start, 2)


def make_inputs():
    return torch.randn(5, 5), torch.tensor(2)
