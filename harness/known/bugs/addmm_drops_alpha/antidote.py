from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def addmm_drops_alpha() -> Patch:
    """The rules leave a sum that has an `alpha`."""
    return skipping_rules("post_grad.(addmm|mm_plus_mm)", lambda match: "alpha" in match.output_node().kwargs)
