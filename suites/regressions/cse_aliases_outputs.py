"""The same op with several results, twice, and both returned."""

import torch

SETTINGS = {"partitioner": "min_cut"}


def fn(x0):
    _, v9 = torch.topk(x0, 2)
    v25, v26 = torch.topk(x0, 2)
    return v9, v25, v26


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)
