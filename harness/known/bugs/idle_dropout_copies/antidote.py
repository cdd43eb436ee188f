import functools
from typing import Any

import torch
import torch.utils.checkpoint

from harness.known.patches.patching import Patch, with_python_kernels


def idle_dropout_copies() -> Patch:
    """A dropout with nothing to drop returns its operand."""
    op = torch.ops.aten.dropout.default

    def dropout(original: Any, operand: torch.Tensor, p: float, train: bool | None) -> torch.Tensor:
        return original(operand, p, train) if train and p else operand

    return with_python_kernels(op, {key: functools.partial(dropout, kernel) for key, kernel in op.py_kernels.items()})
