"""The result is an input, so the graph has no output. The function also sets a global."""

import torch

SETTINGS = {"entry": "export"}
last = 0


def fn(x, y):
    global last
    last = None
    x.sin()
    return y


def make_inputs():
    return [torch.randn(4, requires_grad=True) for _ in range(2)]
