"""One region holds an ordered effect, and returns a tensor of dynamic size."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"dynamic": True}


@torch.library.custom_op(f"{__name__}::note", mutates_args=())
def note(t: torch.Tensor) -> None:
    pass


note.register_fake(lambda t: None)
note.register_effect(torch._library.effects.EffectType.ORDERED)


def fn(x):
    with annotate(MARK):
        note(x)
        return x.sin()


def make_inputs():
    return (torch.randn(4, 4),)
