"""Under export the view that is made again has a `seq_nr`, and still no marks."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "export"}


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.as_strided_copy(x, (2, 2), (1, 1))


def make_inputs():
    return (torch.randn(4, requires_grad=True),)
