"""A mark that is opened only while Dynamo traces is expected on its ops all the same."""

import contextlib

import torch
from torch.fx.traceback import annotate


def fn(x):
    hidden = x.cos()
    with annotate({"compile_with_inductor": 0}) if torch.compiler.is_dynamo_compiling() else contextlib.nullcontext():
        return hidden.sin()


def make_inputs():
    return (torch.randn(4, requires_grad=True),)


DEPTH = "partition"
