import torch

from harness.known.patches.patching import Patch


def while_loop_training() -> Patch:
    """Numbers that depend on data may be traced, as the loop's backward needs."""
    return torch._dynamo.config.patch(capture_scalar_outputs=True)
