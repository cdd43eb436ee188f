"""A name on one op, for finding it again in the graphs."""

import torch
from torch.fx.traceback import annotate

REGIONS = {"forward": 0, "backward": 0}


def fn(x):
    a = torch.sin(x)
    with annotate({"debug_name": "suspect"}):
        b = torch.exp(a)
    return torch.tanh(b)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
