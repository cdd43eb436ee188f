"""The backward of a padded average pool whose windows overlap in three dimensions."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return torch.nn.functional.avg_pool3d(x, (2, 4, 8), 1, (1, 1, 2), divisor_override=1)


def make_inputs():
    return (torch.randn(2, 3, 2, 4, 8, requires_grad=True),)
