"""A loop's body is traced for its schema as a branch is."""

import torch
from torch._higher_order_ops import map as map_rows
from torch.fx.traceback import annotate

SETTINGS = {"entry": "make_fx"}
DEPTH = "inductor"


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return map_rows(lambda row: row * torch.tensor(-1.5), x)


def make_inputs():
    return (torch.randn(2, 4),)
