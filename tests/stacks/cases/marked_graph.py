"""A graph that is traced already, with marks written onto its nodes."""

import torch
from torch.fx.experimental.proxy_tensor import make_fx

fn = make_fx(lambda x: {"result": torch.sin(x.exp()) * torch.tensor([1.0, 2.0])})(torch.randn(4, 2))
for node in fn.graph.nodes:
    if node.target in (torch.ops.aten.sin.default, torch.ops.aten.mul.Tensor):
        node.meta["custom"] = {"compile_with_inductor": 0}


def make_inputs():
    return (torch.randn(4, 2, requires_grad=True),)
