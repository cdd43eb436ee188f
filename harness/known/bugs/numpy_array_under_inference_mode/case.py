"""A numpy array enters the compiled frame."""

import numpy as np
import torch
from torch.fx.traceback import annotate

table = np.arange(8, dtype=np.float32)


def fn(x):
    weights = torch.from_numpy(table * 2)
    with annotate({"compile_with_inductor": 0}):
        return (x * weights).sin()


def make_inputs():
    return (torch.randn(4, 8, requires_grad=True),)


EVERY_CALL = True
