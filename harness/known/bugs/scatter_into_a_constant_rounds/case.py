import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(columns):
    with annotate(MARK):
        result = torch.full((4, 6), 2**24 + 1, dtype=torch.int64).scatter(1, columns, 0.0)
    return result


def make_inputs():
    columns = torch.randint(0, 6, (4, 1))
    return (columns,)
