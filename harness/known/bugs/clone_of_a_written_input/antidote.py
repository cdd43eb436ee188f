from harness.known.patches.inductor import is_written_by_a_custom_op, keeping_clones, reaches_the_output
from harness.known.patches.patching import Patch


def clone_of_a_written_input() -> Patch:
    """A clone of what a custom op has written stays, if it could be an output."""
    return keeping_clones(lambda clone: reaches_the_output(clone) and is_written_by_a_custom_op(clone.args[0]))
