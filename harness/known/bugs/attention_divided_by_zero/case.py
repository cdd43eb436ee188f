import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(q, k, v):
    with annotate(MARK):
        a, b, c = (q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2))
        result = torch.softmax(a @ b.mT / 0, -1) @ c
    return result


def make_inputs():
    q = torch.randn(2, 4, 4, 8)
    k = torch.randn(2, 4, 4, 8)
    v = torch.randn(2, 4, 4, 8)
    return (q, k, v)
