"""Behind it lies `chunks_share_a_mark`, whose antidote leaves two regions apart. That is no finding."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(x):
    with annotate({"compile_with_inductor": {"inductor_configs": {"split_reductions": False}}}):
        head = torch.linspace(-1, 1, 4 * 2048, dtype=x.dtype).view(-1, 2048)
        total = 0
        for chunk in x.repeat(16, 1).chunk(8):
            scores = chunk @ head
            with annotate(MARK):
                part = scores.logsumexp(-1)
            total = total + part
    return total


def make_inputs():
    return (torch.randn(3, 4).to(torch.bfloat16),)
