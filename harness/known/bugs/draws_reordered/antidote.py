from harness.known.patches.patching import Patch
from harness.known.patches.the_pass import draws, keeping_order


def draws_reordered() -> Patch:
    """No random op is moved across another."""
    return keeping_order(draws, of_all_ops=False)
