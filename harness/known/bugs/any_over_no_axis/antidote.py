from harness.known.patches.inductor import calling_the_kernel_if
from harness.known.patches.patching import Patch


def any_over_no_axis() -> Patch:
    """With an empty list of axes it is eager's kernel."""
    return calling_the_kernel_if("any", lambda node: node.args[1:2] == ([],))
