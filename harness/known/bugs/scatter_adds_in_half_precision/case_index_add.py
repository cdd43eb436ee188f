"""It becomes an `index_put`, whose kernel in eager also rounds after each term."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, rows, terms):
    with annotate(MARK):
        return x.index_add(0, rows, terms[rows])


def make_inputs():
    return torch.randn(4, 6).half(), torch.randint(0, 2, (300,)), torch.randn(4, 6).half()
