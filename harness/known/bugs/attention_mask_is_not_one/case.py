import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(q, k, v, mask):
    with annotate(MARK):
        a, b, c = (q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2))
        padding = (mask == 0).view(2, 1, 1, 4).expand(2, 4, 4, 4)
        scores = (a @ b.mT / 2.5).masked_fill(padding, torch.full((), -torch.inf))
        result = (torch.softmax(scores, -1) @ c).sum(0)
    return result


def make_inputs():
    q = torch.randn(2, 4, 4, 8)
    k = torch.randn(2, 4, 4, 8)
    v = torch.randn(2, 4, 4, 8)
    mask = torch.tensor([[1.0, 2, 2, 0], [1, 1, 2, 2]])
    return (q, k, v, mask)
