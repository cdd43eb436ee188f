from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def weights_in_bytes_read_scales_as_dense() -> Patch:
    """The rule leaves a product whose scales are not contiguous."""
    return skipping_rules("quantization.woq_int8", lambda match: not match.kwargs["scales"].meta["val"].is_contiguous())
