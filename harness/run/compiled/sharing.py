"""Keeping one copy of the results that several runs agree on, and no more than is needed."""

import ctypes
from typing import Any

import torch

from harness.run.calls import Result
from harness.run.compat.tensors import holds_values, is_the_only_holder

_LEAST_BYTES = 1 << 16


def share_equal_values(result: Result, earlier: Result) -> None:
    parts = ("outputs", "gradients", "written", "stored")
    for ours, theirs in ((getattr(result, part), getattr(earlier, part)) for part in parts):
        for name in ours.keys() & theirs.keys():
            if _have_the_same_bytes(ours[name], theirs[name]):
                ours[name] = theirs[name]


def release_what_nothing_can_reach(result: Result) -> None:
    """No later call can overwrite those, so their copies are enough."""
    for name, tensor in list(result.held.items()):
        plain = type(tensor) is torch.Tensor and holds_values(tensor)
        if plain and tensor.nbytes >= _LEAST_BYTES and is_the_only_holder(tensor):
            del result.held[name]


def return_freed_memory() -> None:
    """The C library keeps the holes that freed weights and gradients leave, which come to several models' worth."""
    ctypes.CDLL(None).malloc_trim(0)


def _have_the_same_bytes(first: Any, second: Any) -> bool:
    if not (type(first) is type(second) is torch.Tensor and holds_values(first) and holds_values(second)):
        return False
    if first.nbytes < _LEAST_BYTES or not first.is_floating_point() or first.dtype != second.dtype:
        return False
    bits = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[first.element_size()]
    return first.device == second.device and torch.equal(first.view(bits), second.view(bits))
