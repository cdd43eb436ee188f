"""A mark that limits fusion."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": {"inductor_configs": {"max_fusion_size": 1}}}):
        return torch.sin(x) * 2


def make_inputs():
    return (torch.randn(4, 4),)
