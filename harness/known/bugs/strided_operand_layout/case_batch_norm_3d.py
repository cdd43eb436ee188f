"""A batch norm of a transposed tensor with three dimensions. Its traced strides are wrong too."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
DEPTH = "inductor"


def fn(x):
    with annotate(MARK):
        return torch.nn.functional.batch_norm(x, None, None, training=True)


def make_inputs():
    return (torch.randn(3, 17, 9).mT,)
