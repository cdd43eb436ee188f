"""Two marks with different Inductor settings. Each op should be compiled with its own."""

import torch
from torch.fx.traceback import annotate


def with_configs(**configs):
    return annotate({"compile_with_inductor": {"inductor_configs": configs}})


def fn(x):
    with with_configs(emulate_precision_casts=False):
        a = torch.sin(x)
    with with_configs(emulate_precision_casts=True):
        return torch.tanh(a)


def make_inputs():
    return (torch.randn(4, 4),)


REGIONS = {"forward": 1}
