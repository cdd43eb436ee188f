"""Source that some ops need beside them. An op's namespace is its module's name, so that cases never clash."""

CUSTOM_OP = """
@torch.library.custom_op(f"{__name__}::shifted", mutates_args=())
def shifted(t: torch.Tensor, *, by: float) -> torch.Tensor:
    return (torch.tanh(t) + by).contiguous()


shifted.register_fake(lambda t, *, by: t.new_empty(t.shape))
shifted.register_autograd(lambda ctx, grad: grad * 0.5)
"""

WRITING_OP = """
@torch.library.custom_op(f"{__name__}::accumulate_", mutates_args=["total"])
def accumulate_(total: torch.Tensor, t: torch.Tensor) -> None:
    total.mul_(0.5).add_(t)
"""

ORDERED_EFFECT = """
NOTES = torch.zeros(())


@torch.library.custom_op(f"{__name__}::note", mutates_args=())
def note(t: torch.Tensor) -> None:
    NOTES.mul_(3).add_(t.numel() + t.dim())


note.register_fake(lambda t: None)
note.register_effect(torch._library.effects.EffectType.ORDERED)
"""

FUNCTION = """
class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, t, u):
        ctx.save_for_backward(t, u)
        return t * torch.sigmoid(u)

    @staticmethod
    def backward(ctx, grad):
        t, u = ctx.saved_tensors
        return grad * torch.tanh(u), grad * t * 0.25
"""

MARKED_FUNCTION = """
class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, t):
        ctx.save_for_backward(t)
        with annotate(MARK):
            return t**3

    @staticmethod
    def backward(ctx, grad):
        with annotate(MARK):
            return grad * 3 * ctx.saved_tensors[0] ** 2
"""

FLEX_MODS = """
def causal(score, batch, head, query, key):
    return torch.where(query >= key, score, -float("inf"))
"""
