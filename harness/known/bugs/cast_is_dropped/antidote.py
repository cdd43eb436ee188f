import torch

from harness.known.patches.patching import Patch


def cast_is_dropped() -> Patch:
    """Inductor rounds wherever eager does."""
    return torch._inductor.config.patch(emulate_precision_casts=True)
