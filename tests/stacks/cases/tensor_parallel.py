"""A tensor-parallel MLP on two ranks, with its all-reduce inside the mark."""

import torch
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.fx.traceback import annotate

SETTINGS = {"ranks": 2}


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(8, 16), nn.Linear(16, 8)

    def forward(self, x):
        hidden = self.up(x)
        with annotate({"compile_with_inductor": 0}):
            return self.down(torch.sin(hidden)).tanh()


mesh = init_device_mesh("cpu", (torch.distributed.get_world_size(),))
fn = parallelize_module(Mlp(), mesh, {"up": ColwiseParallel(), "down": RowwiseParallel()})


def make_inputs():
    return (torch.randn(4, 8, requires_grad=True),)
