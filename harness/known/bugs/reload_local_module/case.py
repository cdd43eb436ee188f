"""A module whose class is defined inside a function, as some of transformers' are, is saved for a precompiled job."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "reload"}


def activation():
    class Activation(torch.nn.Module):
        def forward(self, x):
            with annotate(MARK):
                x = torch.sin(x)
            return torch.tanh(x)

    return Activation()


fn = torch.nn.Sequential(activation())


def make_inputs():
    return (torch.randn(4, requires_grad=True),)
