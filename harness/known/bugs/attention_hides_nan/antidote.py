from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def attention_hides_nan() -> Patch:
    """Attention stays as it is written."""
    return skipping_rules(r"fuse_attention\..*", lambda match: True)
