"""The same op once unmarked and once marked. CSE should not drop the mark."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"partitioner": "min_cut"}


def fn(x, y):
    outside = torch.sin(x)
    with annotate(MARK):
        inside = torch.sin(x)
    return outside * y + inside


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True), torch.randn(4, 4, requires_grad=True))


REGIONS = {"forward": 0, "backward": 1}
REGIONS_SINCE = {"2.14": {"forward": 1, "backward": 1}}
