"""Inductor lowers `map` to the same `while_loop` as `scan`."""

import torch
from torch._higher_order_ops import map as map_rows
from torch.fx.traceback import annotate

DEPTH = "inductor"


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return map_rows(lambda row: row.sin(), x)


def make_inputs():
    return (torch.randn(2, 4),)
