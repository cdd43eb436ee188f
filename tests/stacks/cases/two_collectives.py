"""Two collectives that do not depend on each other, beside a region. One writes in place."""

import torch
import torch.distributed as dist
from torch.distributed._functional_collectives import all_gather_tensor
from torch.fx.traceback import annotate


def fn(x):
    x = x + dist.get_rank()
    total = x.cos()
    dist.all_reduce(total)
    gathered = all_gather_tensor(x, 0, dist.group.WORLD)
    with annotate({"compile_with_inductor": 0}):
        return torch.sin(gathered) * total.sum()


def make_inputs():
    return (torch.randn(4, 8),)
