from typing import Any

from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def quantized_pool_keeps_its_scale() -> Patch:
    """The rule leaves a pool between different scales or zero points."""

    def rescales(match: Any) -> bool:
        given = match.kwargs
        return (given["x_scale"], given["x_zp"]) != (given["o_inv_scale"], given["o_zp"])

    return skipping_rules("quantization.qmaxpool2d", rescales)
