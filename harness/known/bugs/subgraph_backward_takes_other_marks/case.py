"""An unmarked nested compile region beside an autograd.Function with marks inside."""

import torch
from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options
from torch._inductor.decomposition import select_decomp_table
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"marking": "subgraph"}
torch._dynamo.config.enable_invoke_subgraph_regional_compile = True


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, t):
        ctx.save_for_backward(t)
        with annotate(MARK):
            return t**3

    @staticmethod
    def backward(ctx, grad):
        with annotate(MARK):
            return grad * 3 * ctx.saved_tensors[0] ** 2


@torch.compiler.nested_compile_region(options=get_invoke_subgraph_compile_options(decompositions=select_decomp_table()))
def subgraph43(t39, t40):
    v42 = torch.sin(t40)
    return v42


def fn(x0, w33, v38):
    v3 = Cube.apply(x0)
    v44 = subgraph43(w33, v38)
    return v3, v44


def make_inputs():
    return (
        torch.randn(4, 4).requires_grad_(),
        torch.randn(4, 4).requires_grad_(),
        torch.randn(4, 4).requires_grad_(),
    )
