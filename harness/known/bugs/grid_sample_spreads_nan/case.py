"""One point lies outside an image whose corner is infinite."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(image, grid):
    with annotate(MARK):
        result = F.grid_sample(image, grid, "nearest", "zeros", True)
    return result


def make_inputs():
    image = torch.randn(1, 1, 4, 4).index_fill(2, torch.tensor(0), torch.inf)
    grid = torch.full((1, 2, 2, 2), 3.0)
    return (image, grid)
