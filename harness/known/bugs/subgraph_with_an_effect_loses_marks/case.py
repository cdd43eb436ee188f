"""`linalg.solve` checks for errors, which is an effect."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


@torch.compiler.nested_compile_region
def block(matrix, x):
    with annotate(MARK):
        return torch.linalg.solve(matrix, x).sin()


def fn(matrix, x):
    return block(matrix, x), block(matrix, x + 1)


def make_inputs():
    return (torch.randn(4, 4) + 4 * torch.eye(4), torch.randn(4, 3))
