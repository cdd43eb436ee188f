import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(q, k, v):
    with annotate(MARK):
        result = torch.softmax(q @ k.mT / 2.5, -2) @ v
    return result


def make_inputs():
    q = torch.randn(2, 4, 4, 8)
    k = torch.randn(2, 4, 4, 8)
    v = torch.randn(2, 4, 4, 8)
    return (q, k, v)
