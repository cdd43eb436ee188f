"""A subclass that wraps two tensors."""

import torch
from torch.fx.traceback import annotate
from torch.testing._internal.two_tensor import TwoTensor


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        hidden = torch.sin(x)
    return hidden * 3


def make_inputs():
    return (TwoTensor(torch.randn(4), torch.randn(4)).requires_grad_(),)
