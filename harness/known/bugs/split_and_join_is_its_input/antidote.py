from harness.known.patches.inductor import reaches_the_output, skipping_rules
from harness.known.patches.patching import Patch


def split_and_join_is_its_input() -> Patch:
    """The rule leaves a `cat` that is a result."""
    return skipping_rules("post_grad.splitwithsizes_cat_replace", lambda match: reaches_the_output(match.output_node()))
