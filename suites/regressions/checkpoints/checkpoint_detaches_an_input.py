"""A checkpoint's input is a result that another op saves too, so its `detach`es have different marks."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

SETTINGS = {"entry": "make_fx", "config": {"torch._inductor.config.cpp.threads": 2}}


def block1(x30, v26, x34, v13):
    with annotate({"compile_with_inductor": 1}):
        v32 = torch.expm1(x30 * 1e-5)
        v33 = F.silu(v26)
        v35 = torch.sigmoid(x34) + 0.5
        v36 = torch.atan2(v13, v35)
    v37 = v36.shape[0]
    v38 = v35 * v37
    return v32, v33, v38


def policy1():
    return create_selective_checkpoint_contexts(
        [torch.ops.aten.mm.default, torch.ops.aten.sigmoid.default, torch.ops.aten.bmm.default]
    )


def fn(x1, x2, x3, x4, x5, x6, x7, x8, x9, x19, x21, x23, x25, x27, x28, x30, x34):
    with annotate({"compile_with_inductor": None}):
        v10 = x1 * x8
        v11 = torch.sin(x2)
        v12 = torch.cos(x3)
        v13 = torch.tanh(x4)
        v14 = torch.tanh(x5)
        v15 = torch.cos(x6)
        v16 = x7 * v14
        v17 = x8 + -1.5
        v18 = torch.tanh(x9)
    with annotate({"compile_with_inductor": True}):
        v20 = torch.amax(x19, 0, keepdim=True)
        v22 = torch.sum(x21, 1, keepdim=True)
        v24 = F.interpolate(x23, scale_factor=1.3, mode="nearest-exact")
        v26 = torch.tanh(x25 * 1e-5)
        v29 = F.embedding(x28[:, 0].long() % 2, x27, padding_idx=1)
        v31 = torch.sum(x30, 1, keepdim=True)
    v32, v33, v38 = checkpoint(block1, x30, v26, x34, v13, use_reentrant=False, context_fn=policy1)
    return v10, v11, v12, v15, v16, v17, v18, v20, v22, v24, v29, v31, v32, v33, v38, v26


def make_inputs():
    return (
        torch.randn(3, 17).mul(0).add(torch.randn(())),
        torch.randn(17, 3).mT.requires_grad_(),
        torch.randn(3, 17, 2).mul(9)[..., 0].requires_grad_(),
        torch.randn(3, 17, 2)[..., 0].requires_grad_(),
        torch.randn(3, 17, 2).mul(9)[..., 0],
        torch.randn(2, 3, 17)[1].requires_grad_(),
        torch.randn(17, 3).mT.requires_grad_(),
        torch.randn(3, 17).requires_grad_(),
        torch.randn(2, 3, 17)[1].requires_grad_(),
        torch.randn(17, 5).mT.requires_grad_(),
        torch.randn(257, 17).mT,
        torch.randn(3, 9, 17).mul(0).add(torch.randn(())),
        torch.randn(17, 257).mul(0).add(torch.randn(())).requires_grad_(),
        torch.randn(5, 17, 2)[..., 0],
        torch.randint(-4, 5, [5, 17, 2])[..., 0],
        torch.randn(1025, 4).abs().neg().sub(1).requires_grad_(),
        torch.randn(3, 17).abs().neg().sub(1).requires_grad_(),
    )


DEPTH = "partition"
