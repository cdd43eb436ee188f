import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = torch.nn.functional.dropout(x, 1.0)
    return result


def make_inputs():
    x = torch.randint(1, 9, (4, 6))
    return (x,)
