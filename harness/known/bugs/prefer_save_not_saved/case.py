"""One checkpoint prefers to save its result, and the next recomputes from it."""

import torch
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts


def prefer_save():
    return create_selective_checkpoint_contexts(lambda *args, **kwargs: CheckpointPolicy.PREFER_SAVE)


def fn(x):
    y = checkpoint(torch.neg, x, use_reentrant=False, context_fn=prefer_save)
    return checkpoint(lambda t: t.sigmoid() + 1, y, use_reentrant=False)


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)
