from typing import Any

from harness.known.patches.inductor import dtype_of, skipping_rules
from harness.known.patches.patching import Patch


def join_and_split_does_not_promote() -> Patch:
    """The rule leaves a `cat` of several types."""

    def has_several_types(match: Any) -> bool:
        cat = match.output_node().args[0]
        return len(set(map(dtype_of, cat.args[0]))) > 1

    return skipping_rules("post_grad.cat_splitwithsizes_replace", has_several_types)
