from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def running_sum_of_a_constant_drops_its_type() -> Patch:
    """The rule leaves a `cumsum` that has a `dtype`."""
    return skipping_rules(
        "post_grad.pointless_cumsum_replacement", lambda match: match.output_node().kwargs.get("dtype")
    )
