"""An op with an ordered effect in training, with AOTAutograd's `selective_decompose` on."""

import torch

SETTINGS = {"config": {"torch._functorch.config.selective_decompose": True}}


@torch.library.custom_op(f"{__name__}::note", mutates_args=())
def note(t: torch.Tensor) -> None:
    pass


note.register_fake(lambda t: None)
note.register_effect(torch._library.effects.EffectType.ORDERED)


def fn(x):
    note(x.detach())
    return x.sin()


def make_inputs():
    return (torch.randn(4, requires_grad=True),)
