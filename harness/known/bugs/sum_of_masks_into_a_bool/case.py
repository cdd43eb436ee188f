import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(mask, x):
    with annotate(MARK):
        result = (mask + (x > 0)).sum(1, dtype=torch.bool)
    return result


def make_inputs():
    mask = torch.rand(8, 19) < 0.5
    x = torch.randint(100, 256, (8, 19), dtype=torch.uint8)
    return (mask, x)
