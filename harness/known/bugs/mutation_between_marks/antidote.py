from harness.known.patches.patching import Patch
from harness.known.patches.the_pass import keeping_order, writes


def mutation_between_marks() -> Patch:
    """No op is moved across a write in place."""
    return keeping_order(writes, of_all_ops=True)
