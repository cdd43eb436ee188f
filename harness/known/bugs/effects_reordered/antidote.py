from harness.known.patches.patching import Patch
from harness.known.patches.the_pass import draws, keeping_order, writes


def effects_reordered() -> Patch:
    """No op with some other effect is moved across another."""
    return keeping_order(lambda node: node.is_impure() and not (writes(node) or draws(node)), of_all_ops=False)
