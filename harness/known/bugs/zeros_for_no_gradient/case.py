"""A value crosses a graph break, and then feeds nothing that has a gradient."""

import torch


def fn(x12, v8):
    v11 = torch.sin(v8)
    v13 = v8 + x12
    torch._dynamo.graph_break()
    v15 = v13 <= 3
    return v11, v15


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(), torch.randn(4, 4).requires_grad_())
