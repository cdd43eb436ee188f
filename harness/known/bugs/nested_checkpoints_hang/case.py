"""Checkpoints within checkpoints, 28 deep. Each level doubles the time that Dynamo takes."""

import torch
from torch.utils.checkpoint import checkpoint


def nested(x, depth):
    return checkpoint(nested, x, depth - 1, use_reentrant=False) if depth else torch.sin(x)


def fn(x):
    return nested(x, 28)


def make_inputs():
    return (torch.randn(4),)
