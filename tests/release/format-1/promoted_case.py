import torch
from torch.fx.traceback import annotate


def fn(x0):
    with annotate({"compile_with_inductor": False}):
        v3 = torch.sin(x0)
    return v3


def make_inputs():
    return (torch.randn(4, 4),)


SETTINGS = {'entry': 'make_fx'}


REGIONS = {"forward": 1}
