from typing import Any

from torch._inductor import ir
from torch._inductor.kernel.flex import flex_cpu

from harness.known.patches.patching import Patch, around


def flex_value_layout() -> Patch:
    """An operand gets a layout before that layout is looked at."""

    def contiguous_last_dim(original: Any, operand: Any) -> Any:
        if operand.maybe_get_stride() is None:
            return ir.ExternKernel.require_contiguous(operand)
        return original(operand)

    return around(flex_cpu, "contiguous_last_dim", contiguous_last_dim)
