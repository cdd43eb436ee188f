from typing import Any

import torch
from torch._inductor.codecache import FxGraphHashDetails
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from harness.known.patches.patching import Patch, around


def cache_ignores_a_size_limit() -> Patch:
    """The ranges of unbacked inputs are part of Inductor's cache key, and so of AOTAutograd's."""

    def describe(original: Any, details: Any, gm: GraphModule, inputs: Any, *args: Any, **kwargs: Any) -> None:
        original(details, gm, inputs, *args, **kwargs)
        sizes = [each.node for each in inputs if isinstance(each, torch.SymInt) and free_unbacked_symbols(each)]
        details.ranges = [str(size.shape_env.bound_sympy(size.expr)) for size in sizes]

    return around(FxGraphHashDetails, "__init__", describe)
