"""Two keys, nested. Their order makes no difference."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
REGIONS = {"forward": 1, "backward": 1}


def fn(x):
    with annotate(MARK), annotate({"pp_stage": 0}):
        return torch.sin(x)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
