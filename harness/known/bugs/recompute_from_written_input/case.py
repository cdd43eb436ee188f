"""An input is read, then written. The backward must not recompute from it."""

import torch

SETTINGS = {"partitioner": "min_cut"}


def fn(w3, x12):
    v25 = torch.sin(x12)
    v32 = torch.einsum("...ij,...kj->...ik", w3, v25)
    x12.relu_()
    return v32


def make_inputs():
    return (torch.randn(5, 1).requires_grad_(), torch.randn(5, 1))
