import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(q, k, v, allowed):
    with annotate(MARK):
        a, b, c = (q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2))
        scores = torch.where(allowed, a @ b.mT / torch.full((), 2.5), torch.full((), -1.0))
        result = (torch.softmax(scores, -1) @ c).flatten()
    return (result, b, c)


def make_inputs():
    q = torch.randn(2, 4, 4, 8)
    k = torch.randn(2, 4, 4, 8)
    v = torch.randn(2, 4, 4, 8)
    allowed = torch.ones(2, 1, 4, 4, dtype=torch.bool).tril()
    return (q, k, v, allowed)
