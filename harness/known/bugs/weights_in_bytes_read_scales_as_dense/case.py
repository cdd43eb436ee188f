"""The scales are a column of a larger tensor."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, weight, scales):
    with annotate(MARK):
        result = F.linear(x, weight.to(x.dtype)) * scales[:, 1]
    return result


def make_inputs():
    x = torch.randn(2, 4, 32).bfloat16()
    weight = torch.randint(-9, 9, (16, 32), dtype=torch.int8)
    scales = torch.rand(16, 2).bfloat16()
    return (x, weight, scales)
