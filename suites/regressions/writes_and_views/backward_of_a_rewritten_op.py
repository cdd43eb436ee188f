"""Eager's backward of `addcdiv` negates the same gradient as a marked op. Dynamo splits `addcdiv` up."""

import torch
from torch.fx.traceback import annotate


def fn(x, y, z):
    hidden = torch.addcdiv(x, y, z, value=3.0)
    with annotate({"compile_with_inductor": 0}):
        return torch.neg(-hidden)


def make_inputs():
    return [(torch.rand(4) + 1).requires_grad_() for _ in range(3)]


DEPTH = "partition"
