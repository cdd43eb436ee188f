from typing import Any

import torch
import torch.utils.checkpoint

from harness.known.patches.patching import Patch, around


def export_returns_a_transpose() -> Patch:
    """A transpose of an input is a value of the graph, which Dynamo cannot fetch from that input afterwards."""

    def get(original: Any, tensor: Any, translator: Any, name: str) -> Any:
        result = original(tensor, translator, name)
        if name in ("T", "mT", "H", "mH"):
            result.source = None
        return result

    return around(torch._dynamo.variables.TensorVariable, "var_getattr", get)
