"""Equality, bit for bit."""

from typing import Any

import torch

from harness.repro.subclasses import joined, parts_of


def identical(first: Any, second: Any) -> bool:
    """All NaNs count as one value, and so do both zeros."""
    if not (isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor)):
        return type(first) is type(second) and bool(first == second or (first != first and second != second))
    if first is second:
        return True
    first, second = joined(parts_of(first)), joined(parts_of(second))
    if (first.dtype, first.shape, first.device) != (second.dtype, second.shape, second.device):
        return False
    first, second = first.to_dense(), second.to_dense()
    if first.dtype == torch.complex32:  # which torch cannot compare
        first, second = first.cfloat(), second.cfloat()
    if torch.equal(first, second):
        return True
    return bool(first.isnan().any()) and bool(((first == second) | (first.isnan() & second.isnan())).all())


def first_difference(first: dict[str, Any], second: dict[str, Any]) -> str | None:
    for name in {**first, **second}:
        if name not in first or name not in second or not identical(first[name], second[name]):
            return name
    return None
