from typing import Any

import torch
from torch._dynamo.guards import GuardManagerWrapper
from torch.utils._pytree import tree_leaves

from harness.known.patches.patching import Patch, around


def shared_inputs_reuse_a_graph() -> Patch:
    """Each graph guards on which of its frame's tensors share a storage."""

    def sharing_in(variables: Any) -> list[int]:
        values = tree_leaves([variables[name] for name in sorted(variables)])
        tensors = [each for each in values if type(each) is torch.Tensor and each.layout == torch.strided]
        storages = [id(each.untyped_storage()) for each in tensors]
        return [storages.index(each) for each in storages]

    def finalize(original: Any, guards: Any) -> None:
        first: dict[str, list[int]] = {}  # Dynamo tries a new guard on the frame that it has traced

        def is_as_traced(variables: Any) -> bool:
            return first.setdefault("sharing", sharing_in(variables)) == sharing_in(variables)

        guards.root.add_lambda_guard(is_as_traced, ["the same inputs share memory"], None)
        original(guards)

    return around(GuardManagerWrapper, "finalize", finalize)
