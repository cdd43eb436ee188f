"""Rows of an input are overwritten by index, and then its mirror image is added to it in place."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "make_fx"}


def fn(table, rows, fresh):
    with annotate(MARK):
        table[rows] = fresh
        table += torch.flip(table, [0])
        result = table.sum(1)
    return result


def make_inputs():
    table = torch.randn(6, 8)
    rows = torch.randperm(6)[:2]
    fresh = torch.randn(2, 8)
    return (table, rows, fresh)
