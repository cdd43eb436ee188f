import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate(MARK):
        result = F.max_pool2d(x, 2, 1, 1, return_indices=True)[1]
    return result


def make_inputs():
    x = torch.randn(1, 4, 6).round().log()
    return (x,)
