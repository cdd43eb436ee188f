from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def attention_drops_alpha() -> Patch:
    """The rules leave attention that has an `alpha`."""
    return skipping_rules(r"fuse_attention\..*", lambda match: any("alpha" in each.kwargs for each in match.nodes))
