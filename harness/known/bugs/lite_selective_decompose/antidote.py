from typing import Any

from torch.fx import traceback
from torch.fx.experimental.proxy_tensor import _SelectiveDecomposeInterpreter

from harness.known.patches.patching import Patch, around


def lite_selective_decompose() -> Patch:
    """The joint graph is traced again with its nodes' meta carried over."""

    def run(original: Any, *args: Any, **kwargs: Any) -> Any:
        with traceback.preserve_node_meta():
            return original(*args, **kwargs)

    return around(_SelectiveDecomposeInterpreter, "run", run)
