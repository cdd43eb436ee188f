from typing import Any

import torch

from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def attention_ignores_the_fill() -> Patch:
    """The rules leave attention that fills in such a value."""

    def fills_in_a_moderate_value(match: Any) -> bool:
        chosen = [each.args[1:] for each in match.nodes if each.target is torch.ops.aten.where.self]
        constants = [each for some in chosen for each in some if each.target is torch.ops.aten.full.default]
        is_a_safe_softmax = any(each.target is torch.ops.aten.any.dim for each in match.nodes)
        return not is_a_safe_softmax and any(each.args[1] > -6e4 for each in constants)

    return skipping_rules(r"fuse_attention\..*", fills_in_a_moderate_value)
