"""`torch.compile` with `aot_autograd`, and the pass as forward and backward compiler."""

from collections.abc import Callable
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd

from harness.repro.running import Compiler
from harness.run.entries import Entry


def through_compile(
    fn: Any, fw_compiler: Compiler, bw_compiler: Compiler, partition_fn: Any, dynamic: bool | None
) -> Callable[..., Any]:
    backend = aot_autograd(fw_compiler=fw_compiler, bw_compiler=bw_compiler, partition_fn=partition_fn)
    return torch.compile(fn, backend=backend, dynamic=dynamic)


ENTRY = Entry(through_compile, guards_sizes=True, replays_side_effects=True)
