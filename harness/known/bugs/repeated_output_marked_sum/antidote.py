from typing import Any

from torch._functorch._aot_autograd import graph_capture_wrappers
from torch.fx import traceback

from harness.known.patches.patching import Patch, around


def repeated_output_marked_sum() -> Patch:
    """What is traced before the backward's first node counts as a sum of gradients."""

    def set_up(original: Any, roots: Any) -> None:
        original(roots)
        traceback.set_stack_trace([traceback.GRADIENT_ACC_SPECIAL_STACK])

    return around(graph_capture_wrappers, "setup_stacktrace_preservation_hooks", set_up)
