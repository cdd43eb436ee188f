"""scan inside a mark."""

import torch
from torch._higher_order_ops.scan import scan
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def scan23(t15, t16):
    v22 = torch.sin(t15)
    return v22


def fn(v10, v14):
    with annotate(MARK):
        v24 = scan(lambda t, u: (scan23(t, u), t + u), v10, torch.stack([v14, v10]))[0]
    return v24


def make_inputs():
    return (torch.randn(4, 4), torch.randn(4, 4))
