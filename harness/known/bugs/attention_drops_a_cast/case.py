import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(q, k, v):
    with annotate(MARK):
        a, b, c = (q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2))
        weights = torch.softmax(a @ b.mT / 2.5, -1)
        result = (weights.half() @ c.half()).sin().sum(0)
    return result


def make_inputs():
    q = torch.randn(2, 4, 4, 8)
    k = torch.randn(2, 4, 4, 8)
    v = torch.randn(2, 4, 4, 8)
    return (q, k, v)
