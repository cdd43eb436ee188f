from collections.abc import Callable
from typing import Any

import torch

from harness.known.patches.inductor import calling_the_kernel_if, decomposing, dtype_of
from harness.known.patches.patching import Patch, together


def scatter_adds_in_half_precision() -> Patch:
    """In half precision these are eager's kernels."""

    def adds_in_half(node: torch.fx.Node) -> bool:
        only_writes = "index_put" in str(node.target) and node.args[3:] != (True,)
        return dtype_of(node) in (torch.float16, torch.bfloat16) and not only_writes

    def index_add(own: Callable[..., Any], x: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        return NotImplemented if x.dtype == torch.float16 else own(x, *args, **kwargs)

    return together(
        calling_the_kernel_if("scatter_add scatter_reduce index_put index_put_", adds_in_half),
        decomposing(torch.ops.aten.index_add.default, index_add),
    )
