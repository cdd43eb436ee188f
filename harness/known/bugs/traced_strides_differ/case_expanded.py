"""Half-precision operands, of which one is expanded and one transposed."""

import torch
from torch.fx.traceback import annotate

DEPTH = "inductor"
SETTINGS = {"entry": "make_fx"}


def fn(expanded, transposed):
    with annotate({"compile_with_inductor": 0}):
        return expanded + transposed


def make_inputs():
    return torch.randn(1, 3).half().expand(3, 3), torch.randn(3, 3).half().mT
