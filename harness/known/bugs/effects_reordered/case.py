"""Two calls of an op with an ordered effect under make_fx, the first of them marked."""

import torch
from torch.fx.traceback import annotate

SETTINGS = {"entry": "make_fx"}


NOTES = torch.zeros(())


@torch.library.custom_op(f"{__name__}::note", mutates_args=())
def note(t: torch.Tensor) -> None:
    NOTES.mul_(3).add_(t.numel() + t.dim())


note.register_fake(lambda t: None)
note.register_effect(torch._library.effects.EffectType.ORDERED)


def fn(x13, x25, x28):
    with annotate({"compile_with_inductor": 0}):
        note(x13.detach())
    note(x28.detach())
    with annotate({"compile_with_inductor": 0}):
        v31 = torch.sin(x25)
    return v31


def make_inputs():
    return (torch.randn(4, 3, 17), torch.randn(2, 6), torch.randn(17, 3))
