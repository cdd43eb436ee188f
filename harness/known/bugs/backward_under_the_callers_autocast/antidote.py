import torch

from harness.known.patches.patching import Patch


def backward_under_the_callers_autocast() -> Patch:
    """The backward is traced with autocast off, as it runs in eager."""
    return torch._functorch.config.patch(backward_pass_autocast="off")
