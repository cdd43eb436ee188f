import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, rows, terms):
    with annotate(MARK):
        result = x.scatter_add(0, rows[:, None].expand(-1, 6), terms)
    return result


def make_inputs():
    x = torch.zeros(2, 6, dtype=torch.bfloat16)
    rows = torch.randint(0, 2, (2000,))
    terms = torch.rand(2000, 6, dtype=torch.bfloat16)
    return (x, rows, terms)
