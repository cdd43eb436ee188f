import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


@torch.compiler.nested_compile_region
def region(a, b):
    return a + 3 * b


def fn(x, y):
    with annotate(MARK):
        r0 = region(x, y)
        r1 = region(x, x)
    return (r0, r1)


def make_inputs():
    x = torch.randn(4, 6)
    y = torch.randn(4, 6)
    return (x, y)
