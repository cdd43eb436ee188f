"""The zeros are copied into another layout on their way to the backward."""

import torch


def fn(x7, x38):
    v46 = torch.sin(x38)
    v48 = torch.sin(x7)
    v52 = v48.transpose(-1, -2)
    torch._dynamo.graph_break()
    _v54 = torch.sin(v52)
    return v46


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(), torch.randn(4, 4).requires_grad_())
