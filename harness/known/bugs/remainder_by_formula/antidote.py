from harness.known.patches.inductor import calling_the_kernel_if, dtype_of
from harness.known.patches.patching import Patch


def remainder_by_formula() -> Patch:
    """The remainder of floats is eager's kernel."""
    return calling_the_kernel_if("remainder", lambda node: dtype_of(node).is_floating_point)
