"""The same op in two pipeline stages, under the default partitioner."""

import torch
from torch.fx.traceback import annotate

REGIONS = {"forward": 0, "backward": 0}


def fn(x, y):
    with annotate({"pp_stage": 0}):
        first = torch.sin(x) * y
    with annotate({"pp_stage": 1}):
        return torch.sin(x) + first


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True), torch.randn(4, 4, requires_grad=True))
