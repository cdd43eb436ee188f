"""The gradient of elu where its input is NaN."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        return torch.nn.functional.elu(x)


def make_inputs():
    return (torch.randn(8, 8).fill_diagonal_(torch.nan).requires_grad_(),)
