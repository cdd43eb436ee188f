"""Both calls get the same Python float, which is a symbol here."""

import torch

SETTINGS = {"dynamic": True}


@torch.compiler.nested_compile_region
def shifted(level, t):
    return t.add(level)


def fn(level, x):
    return shifted(level, x), shifted(level, x)


def make_inputs():
    return -1.5 * float(torch.randint(1, 4, ())), torch.randn(3, 6)
