from typing import Any

import torch

from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def attention_ignores_the_axis() -> Patch:
    """The rules leave attention that reduces over another axis."""

    def has_another_axis(match: Any) -> bool:
        maxima = [each for each in match.nodes if each.target is torch.ops.aten.amax.default]
        return any(each.args[1][0] not in (-1, each.meta["val"].dim() - 1) for each in maxima)

    return skipping_rules(r"fuse_attention\..*", has_another_axis)
