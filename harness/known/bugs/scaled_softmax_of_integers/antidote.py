from typing import Any

import torch

from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def scaled_softmax_of_integers() -> Patch:
    """The rules leave integers."""

    def is_of_integers(match: Any) -> bool:
        operands = [match.kwargs["inp"], match.kwargs["other"]]
        values = [each.meta["val"] for each in operands if isinstance(each, torch.fx.Node)]
        return any(torch.is_tensor(each) and not each.is_floating_point() for each in values)

    return skipping_rules(r"joint_graph.(mul|div)_softmax_pattern", is_of_integers)
