from typing import Any

from harness.known.patches.inductor import reaches_the_output, skipping_rules
from harness.known.patches.patching import Patch


def join_and_split_are_its_inputs() -> Patch:
    """The rule leaves a split of which a part is a result."""

    def returns_a_part(match: Any) -> bool:
        return any(map(reaches_the_output, match.output_node().users))

    return skipping_rules("post_grad.cat_splitwithsizes_replace", returns_a_part)
