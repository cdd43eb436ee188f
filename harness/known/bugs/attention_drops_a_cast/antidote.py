from typing import Any

from harness.known.patches.inductor import dtype_of, skipping_rules
from harness.known.patches.patching import Patch


def attention_drops_a_cast() -> Patch:
    """The rules leave attention whose result has another type than its queries."""

    def changes_type(match: Any) -> bool:
        return dtype_of(match.output_nodes()[0]) != dtype_of(match.kwargs["query"])

    return skipping_rules(r"fuse_attention\..*", changes_type)
