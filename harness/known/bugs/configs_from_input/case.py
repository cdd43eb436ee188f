"""A region with no configs reads the result of one that has some."""

import torch
from torch.fx.traceback import annotate


def fn(x0):
    with annotate(
        {"compile_with_inductor": {"inductor_configs": {"triton.cudagraphs": False, "split_reductions": False}}}
    ):
        v1 = x0.to(torch.float16)
    with annotate({"compile_with_inductor": {"inductor_region": 9}}):
        v4 = torch.sin(v1)
    return v4


def make_inputs():
    return (torch.randn(4, 4),)


REGIONS = {"forward": 2}
REGIONS_UNTIL = {"2.11": {"forward": 1}}  # which has no region ids
NEEDS_TORCH = ("2.12", "`inductor_region`")
