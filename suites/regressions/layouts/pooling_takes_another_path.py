"""Under any dispatch mode max_pool1d runs the 2-d kernel, with other strides. Tracing is not to blame."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}


def fn(x):
    with annotate(MARK):
        return torch.nn.functional.max_pool1d(x, 2)


def make_inputs():
    return (torch.randn(3, 4, 6).mT,)


DEPTH = "partition"
