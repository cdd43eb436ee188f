from unittest import mock

from torch._inductor import ir

from harness.known.patches.patching import Patch


def unused_bernoulli_dropped() -> Patch:
    """A draw in place counts as a side effect."""
    return mock.patch.object(ir.InplaceBernoulliFallback, "has_side_effects", lambda self: True, create=True)
