from typing import Any

import torch

from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def attention_keys_permuted() -> Patch:
    """The rules leave attention that has a permute which none of them is written with."""

    def has_another_permute(match: Any) -> bool:
        permutes = [each for each in match.nodes if each.target is torch.ops.aten.permute.default]
        for permute in permutes:
            axes = [axis % len(permute.args[1]) for axis in permute.args[1]]
            is_last = all(each.target is not permute.target for each in permute.users)
            is_of_the_keys = match.kwargs["key"] in (permute.args[0], *permute.args[0].all_input_nodes)
            if axes not in ([[0, 1, 3, 2], [0, 2, 1]] if is_last and is_of_the_keys else [[0, 2, 1, 3]]):
                return True
        return False

    return skipping_rules(r"fuse_attention\..*", has_another_permute)
