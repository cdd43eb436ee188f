from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def attention_mask_is_not_one() -> Patch:
    """Attention with such a mask stays as it is written."""
    return skipping_rules(r"fuse_attention._sfdp_pattern_(15|17|20)", lambda match: True)
