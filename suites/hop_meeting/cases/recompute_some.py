"""Checkpointing that saves the matmul: a smaller part of the marked forward is recomputed."""

import torch
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

MARK = {"compile_with_inductor": 0}
SETTINGS = {"partitioner": "min_cut"}
REGIONS = {"forward": 1, "backward": 1}


def policy():
    return create_selective_checkpoint_contexts([torch.ops.aten.mm.default])


def block(t, w):
    return torch.sigmoid(torch.exp(t) @ w)


def fn(x, w):
    with annotate(MARK):
        return checkpoint(block, x, w, use_reentrant=False, context_fn=policy)


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True), torch.randn(4, 4, requires_grad=True))
