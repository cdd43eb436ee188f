import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, mask, values):
    with annotate(MARK):
        result = x + 100
        result[mask] = values[0, 0]
    return result


def make_inputs():
    x = torch.randint(0, 9, (4, 40), dtype=torch.int32)
    mask = torch.rand(4, 40) < 0.5
    values = torch.randn(4, 6)
    return (x, mask, values)
