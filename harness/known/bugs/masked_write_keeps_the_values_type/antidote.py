from harness.known.patches.inductor import calling_the_kernel_if, dtype_of
from harness.known.patches.patching import Patch


def masked_write_keeps_the_values_type() -> Patch:
    """A write of another type is eager's kernel."""
    return calling_the_kernel_if("index_put index_put_", lambda node: dtype_of(node.args[2]) != dtype_of(node))
