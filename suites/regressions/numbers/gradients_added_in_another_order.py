"""Three gradients meet. Two may cancel exactly in eager's order, and leave a rounding at their own size in export's."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "export"}


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.exp2(x), x.to(torch.float16), x


def make_inputs():
    return (torch.randn(900, 67, requires_grad=True),)
