from torch._inductor.index_propagation import SymPyOps

from harness.known.patches.patching import Patch, around


def fmod_of_a_range() -> Patch:
    """The remainder is left to the kernel."""
    return around(SymPyOps, "mod", lambda *args: NotImplemented)
