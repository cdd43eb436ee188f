import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, row):
    with annotate(MARK):
        result = torch.addmm(x[:1, :4], row, x.t(), alpha=0)
    return result


def make_inputs():
    x = torch.randn(4, 6)
    row = torch.full((1, 6), torch.inf)
    return (x, row)
