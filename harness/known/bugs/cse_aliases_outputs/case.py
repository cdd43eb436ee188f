"""The same op with several results, twice, and the first result of each returned."""

import torch

SETTINGS = {"partitioner": "min_cut"}


def fn(x):
    first, _ = torch.topk(x, 2)
    second, _ = torch.topk(x, 2)
    return first, second


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)
