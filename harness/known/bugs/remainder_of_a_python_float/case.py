import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"dynamic": True}


def fn(level, x):
    with annotate(MARK):
        result = x + level % 2
    return result


def make_inputs():
    level = float(torch.randint(1, 4, ())) / 2
    x = torch.randn(4, 6)
    return (level, x)
