import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, y):
    with annotate(MARK):
        left, right = torch.cat([x, y], 1).split([6, 6], 1)
        r0 = left * 2
        r1 = right * 2
    return (r0, r1)


def make_inputs():
    x = torch.randint(100, 200, (4, 6), dtype=torch.uint8)
    y = torch.randn(4, 6)
    return (x, y)
