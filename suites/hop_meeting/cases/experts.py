"""Each part of a mixture of experts carries its module name, and only the experts are compiled."""

import torch
from torch.fx.traceback import annotate

REGIONS = {"forward": 2, "backward": 2}


def fn(x, router, first, second):
    with annotate({"module_fqn": "router"}):
        gate = torch.sigmoid(x @ router)
    with annotate({"module_fqn": "experts.0", "compile_with_inductor": {"inductor_region": 0}}):
        a = torch.tanh(x @ first)
    with annotate({"module_fqn": "experts.1", "compile_with_inductor": {"inductor_region": 1}}):
        b = torch.tanh(x @ second)
    return gate * a + (1 - gate) * b


def make_inputs():
    return (
        torch.randn(4, 4, requires_grad=True),
        torch.randn(4, 4, requires_grad=True),
        torch.randn(4, 4, requires_grad=True),
        torch.randn(4, 4, requires_grad=True),
    )


REGIONS_UNTIL = {"2.11": {"forward": 1, "backward": 1}}  # which has no region ids
