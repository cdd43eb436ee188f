import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x, y):
    with annotate(MARK):
        result = F.soft_margin_loss(x, y, reduction="none")
    return result


def make_inputs():
    x = torch.randn(4, 6).half()
    y = torch.randn(4, 6).sign()
    return (x, y)
