"""Ordinary bfloat16 arithmetic whose result is widened to float32, as logits are before a loss."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(t, gain):
    with annotate(MARK):
        return (torch.sin(t) * gain + t).float()


def make_inputs():
    return torch.randn(6, 16).bfloat16(), torch.randn(6, 16).bfloat16()


EVERY_CALL = True
