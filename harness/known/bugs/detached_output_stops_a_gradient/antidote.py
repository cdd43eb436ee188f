from typing import Any

import torch
from torch._inductor.standalone_compile import AOTCompiledArtifact

from harness.known.patches.patching import Patch, around


def detached_output_stops_a_gradient() -> Patch:
    """Each of a region's results is an object of its own, though it may share its memory."""

    def call(original: Any, artifact: Any, *args: Any) -> Any:
        met: set[int] = set()

        def own_object(tensor: torch.Tensor) -> torch.Tensor:
            is_repeated = id(tensor) in met
            met.add(id(tensor))
            return tensor.detach() if is_repeated else tensor

        return torch.utils._pytree.tree_map_only(torch.Tensor, own_object, original(artifact, *args))

    return around(AOTCompiledArtifact, "__call__", call)
