from typing import Any

import torch

from harness.known.patches.inductor import decomposing
from harness.known.patches.patching import Patch


def thin_addmm_ignores_a_zero() -> Patch:
    """With a factor of zero it is not decomposed."""

    def addmm(own: Any, *args: Any, **factors: Any) -> Any:
        return NotImplemented if 0 in factors.values() else own(*args, **factors)

    return decomposing(torch.ops.aten.addmm.default, addmm)
