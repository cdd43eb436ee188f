from typing import Any
from unittest import mock

import torch
from torch._inductor import lowering
from torch._inductor.virtualized import V

from harness.known.patches.patching import Patch


def bernoulli_in_other_order() -> Patch:
    """The tensor that is filled has the strides that it has in eager."""

    def bernoulli(x: Any, *args: Any) -> Any:
        written = V.current_node.args[0].meta["val"]
        strides = [getattr(getattr(each, "node", None), "expr", each) for each in written.stride()]
        filled = lowering.empty_strided(x.get_size(), strides, dtype=x.get_dtype(), device=x.get_device())
        return lowering.bernoulli_(filled, *args)

    return mock.patch.dict(lowering.lowerings, {torch.ops.aten.bernoulli.p: bernoulli})
