import torch

from harness.known.patches.inductor import calling_the_kernel_if, dtype_of
from harness.known.patches.patching import Patch


def scatter_adds_in_half_precision() -> Patch:
    """In half precision these are eager's kernels."""

    def adds_in_half(node: torch.fx.Node) -> bool:
        only_writes = "index_put" in str(node.target) and node.args[3:] != (True,)
        return dtype_of(node) in (torch.float16, torch.bfloat16) and not only_writes

    return calling_the_kernel_if("scatter_add scatter_reduce index_put index_put_", adds_in_half)
