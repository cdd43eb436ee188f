from harness.known.patches.inductor import keeping_no_ops, reaches_the_output
from harness.known.patches.patching import Patch


def no_op_returns_its_input() -> Patch:
    """Adding zeros or multiplying by ones is not removed where the result could be an output."""
    return keeping_no_ops(reaches_the_output)
