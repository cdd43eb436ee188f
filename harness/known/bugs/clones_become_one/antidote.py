from harness.known.patches.inductor import is_written_by_a_custom_op, keeping_clones, reaches_the_output
from harness.known.patches.patching import Patch


def clones_become_one() -> Patch:
    """A clone that could be an output stays."""
    return keeping_clones(lambda clone: reaches_the_output(clone) and not is_written_by_a_custom_op(clone.args[0]))
