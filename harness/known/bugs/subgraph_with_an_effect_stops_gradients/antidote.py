from typing import Any

import torch

from harness.known.patches.patching import Patch


def subgraph_with_an_effect_stops_gradients() -> Patch:
    """Nested regions are inlined. With a tuple in the list's place, the backward would lack its token and raise."""
    config: Any = torch._dynamo.config
    return config.patch(inline_invoke_subgraph=True)
