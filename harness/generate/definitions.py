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

HOOK = """
def softened(gradient):
    with annotate(MARK):
        return torch.tanh(gradient)


def with_a_hook(t):
    hidden = torch.sin(t)
    if hidden.requires_grad:
        hidden.register_hook(softened)
    return torch.cos(hidden)
"""

COMPILED_CALLEE = """
@torch.compile(backend="aot_eager")
def gate(t, u):
    return t * torch.sigmoid(u)
"""

REENTRANT = """
def squashed(t):
    return torch.tanh(torch.sin(t))
"""

REBOUND_STATE = """
class Layer:
    def __init__(self, shift):
        self.shift = shift


current = None


@torch.compiler.nested_compile_region
def shifted_by_the_layer(t):
    return torch.sin(t) + current.shift


def through_layers(t, *shifts):
    global current
    for shift in shifts:
        current = Layer(shift)
        t = shifted_by_the_layer(t)
    current = None
    return t
"""

RESIDUAL_REGION = """
@torch.compiler.nested_compile_region
def update_and_residual(t):
    return torch.sin(t), t
"""

WRITING_REGION = """
@torch.library.custom_op(f"{__name__}::blend_", mutates_args=["total"])
def blend_(total: torch.Tensor, t: torch.Tensor) -> None:
    total.lerp_(t, 0.5)


@torch.compiler.nested_compile_region
def blending(total, t):
    blend_(total, t)
    return torch.sin(total)
"""

CHUNKED_LOSS = """
def chunked_loss(hidden, width):
    head = torch.linspace(-1, 1, hidden.shape[-1] * width, dtype=hidden.dtype).view(-1, width).sin()
    total = 0
    for chunk in hidden.repeat(16, 1).chunk(8):
        scores = chunk @ head
        with annotate(MARK):
            part = scores.logsumexp(-1)
        total = total + part.mean()
    return total
"""

ROUTED_EXPERTS = """
def routed(tokens, router):
    weights, chosen = torch.topk(torch.softmax(tokens @ router.mT, -1), 2)
    experts = torch.stack([torch.sin(tokens * (1 + number)) for number in range(len(router))], 1)
    picked = experts.gather(1, chosen[..., None].expand(-1, -1, tokens.shape[-1]))
    return (picked * weights[..., None]).sum(1)
"""

MESH = """
MESH = DeviceMesh("cpu", list(range(torch.distributed.get_world_size())))


def sharded_sum(t):
    sharded = DTensor.from_local(t[None], MESH, [Shard(0)], run_check=False)
    return torch.sin(sharded).sum(0).redistribute(MESH, [Replicate()]).to_local()
"""
