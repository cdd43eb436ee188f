import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, weight, scale):
    with annotate(MARK):
        result = F.linear(x, weight.to(x.dtype)) * scale
    return result


def make_inputs():
    x = torch.randn(2, 4, 32).bfloat16()
    weight = torch.randint(-9, 9, (16, 32), dtype=torch.int8)
    scale = torch.rand(1).bfloat16()
    return (x, weight, scale)
