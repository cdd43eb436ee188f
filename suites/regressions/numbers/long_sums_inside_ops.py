"""Other ops hold a long sum too. The spread of equal terms is the rounding of their mean, and not zero."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(short, long):
    with annotate(MARK):
        spreads = short.std(0), short.var(0), torch.var_mean(long, 0)
        return spreads, torch.linalg.vector_norm(long, 1, dim=0), F.mse_loss(long, long * 2), long.T @ long[:, 0]


def make_inputs():
    value = torch.randn(()).item()
    return torch.full((257, 3), value), torch.full((1000, 17), value)
