"""Linear interpolation of a row that holds an infinity, as a mask for attention does."""

import torch


def fn(x):
    return torch.nn.functional.interpolate(x, scale_factor=2.0, mode="linear")


def make_inputs():
    return (torch.tensor([[[1.0, 2.0, -torch.inf, 4.0, 5.0, 6.0]]]),)
