"""It is also called under `inference_mode`, where a view has no `_base` to say what a write changes."""

import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"stage": 0}):
        hidden = x.sin()
        with annotate({"compile_with_inductor": 0}):
            hidden[-1].zero_()
        return hidden.tanh()


def make_inputs():
    return (torch.randn(3, 4),)


EVERY_CALL = True
