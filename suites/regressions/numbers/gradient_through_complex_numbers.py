"""The gradient is the real part of a complex tensor. Rounding before the transform must reach it."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        y = torch.tanh(torch.fft.hfft(x, 8))
        z = torch.complex(x.sin(), x.cos()).conj() * 1.5
    return y, z.imag, z


def make_inputs():
    return (torch.randn(30, 7, requires_grad=True),)
