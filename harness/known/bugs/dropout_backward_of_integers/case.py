import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, mask):
    with annotate(MARK):
        result = torch.ops.aten.native_dropout_backward(x, mask, 1.0)
    return result


def make_inputs():
    x = torch.randint(-9, 0, (4, 6))
    mask = torch.rand(4, 6) < 0.5
    return (x, mask)
