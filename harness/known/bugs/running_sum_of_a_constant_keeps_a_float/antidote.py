from typing import Any

from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def running_sum_of_a_constant_keeps_a_float() -> Patch:
    """The rule leaves a tensor of integers that is filled with another kind of number."""

    def is_cast(match: Any) -> bool:
        return not match.kwargs["dtype"].is_floating_point and type(match.kwargs["fill_value"]) is not int

    return skipping_rules("post_grad.pointless_cumsum_replacement", is_cast)
