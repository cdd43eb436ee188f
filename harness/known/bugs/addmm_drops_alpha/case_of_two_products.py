import torch
from torch.fx.traceback import annotate

MARK = {
    "compile_with_inductor": {"inductor_configs": {"max_autotune_gemm": True, "max_autotune_gemm_backends": "ATEN"}}
}


def fn(x, s, y, t):
    with annotate(MARK):
        return torch.add(x @ s, y @ t, alpha=3)


def make_inputs():
    return (torch.randn(4, 6), torch.randn(6, 6), torch.randn(4, 6), torch.randn(6, 6))
