"""Collectives, which return before their results are there."""

import contextlib
import functools
import sys
from typing import Any
from unittest import mock

import torch

from harness.repro.trees import flat_tensors

COLLECTIVE = "a collective"
_NAMESPACES = ("c10d", "_c10d_functional", "_c10d_functional_autograd", "_dtensor")


@functools.cache
def is_collective(op: Any) -> bool:
    in_a_namespace = isinstance(op, torch._ops.OpOverload) and op.namespace in _NAMESPACES
    return in_a_namespace and any(each.name in ("group_name", "process_group") for each in op._schema.arguments)


def finished(op: Any, returned: Any) -> Any:
    """So that a watcher reads the results, and not memory that another thread is still writing."""
    if not is_collective(op):
        return returned
    if op.namespace != "c10d":
        for tensor in flat_tensors(returned):
            torch.ops._c10d_functional.wait_tensor(tensor)
    elif work := torch.distributed.Work.unbox(returned[-1] if isinstance(returned, tuple) else returned):
        work.wait()
    return returned


def waiting_at_once() -> contextlib.AbstractContextManager[Any]:
    """As in tracing. Eager would wait where the result is first read, under whatever marks are open there."""
    functional = sys.modules.get("torch.distributed._functional_collectives")
    if functional is None or not torch.distributed.is_initialized():
        return contextlib.nullcontext()
    return mock.patch.object(functional, "_maybe_wrap_tensor", functional.wait_tensor)
