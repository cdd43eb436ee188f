import torch
import torch.utils.checkpoint

from harness.known.patches.patching import Patch, with_python_kernels


def hardshrink_gradient_at_nan() -> Patch:
    """`hardshrink` keeps its own backward while it is traced."""
    op = torch.ops.aten.hardshrink.default
    kept = {key: kernel for key, kernel in op.py_kernels.items() if key != torch._C.DispatchKey.Autograd}
    return with_python_kernels(op, kept)
