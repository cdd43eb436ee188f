import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, y):
    with annotate(MARK):
        result = torch.isin(x, y)
    return result


def make_inputs():
    x = torch.arange(40.0)
    y = torch.arange(80.0).masked_fill(torch.arange(80) > 30, torch.nan)
    return (x, y)
