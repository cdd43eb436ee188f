"""The global is not of the module whose frame is compiled, so Dynamo treats it as an attribute."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "export"}
step = None


class Step:
    def __init__(self, shift):
        self.shift = shift


@torch.compiler.nested_compile_region
def layer(t):
    with annotate(MARK):
        return torch.sin(t) + step.shift


def fn(x, first, second):
    global step
    step = Step(first)
    y = layer(x)
    step = Step(second)
    y = layer(y)
    step = None
    return y


def make_inputs():
    return tuple(torch.randn(4, 4) for _ in range(3))
