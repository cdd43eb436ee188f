from typing import Any

from torch._higher_order_ops.flex_attention import FlexAttentionHOP
from torch._higher_order_ops.utils import _maybe_run_with_interpreter
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from harness.known.patches.patching import Patch, around


def score_mod_loses_marks() -> Patch:
    """They are traced again node by node, which carries their annotations over."""

    def call(original: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
        if get_proxy_mode():
            query, key, value, score_mod, (*mask, mask_mod), *rest = args
            score_mod, mask_mod = map(_maybe_run_with_interpreter, (score_mod, mask_mod))
            args = (query, key, value, score_mod, (*mask, mask_mod), *rest)
        return original(op, *args, **kwargs)

    return around(FlexAttentionHOP, "__call__", call)
