"""A marked op with an ordered effect, in a graph that is pickled and loaded."""

import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"entry": "reload"}


@torch.library.custom_op(f"{__name__}::note", mutates_args=())
def note(t: torch.Tensor) -> None:
    pass


note.register_fake(lambda t: None)
note.register_effect(torch._library.effects.EffectType.ORDERED)


def fn(x):
    with annotate(MARK):
        note(x)
        return torch.sin(x)


def make_inputs():
    return (torch.randn(4, 4),)
