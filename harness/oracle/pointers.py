"""Results that are indices, and the values that they point to."""

from dataclasses import dataclass
from typing import Any

import torch

from harness.run.compat.ops import argument_named

_FIRST_OF_EQUALS = ("argmax", "argmin", "max", "min")  # as their documentation says
_ANY_OF_EQUALS = ("sort", "topk", "kthvalue", "median", "nanmedian", "cummax", "cummin")
_POOLED_DIMENSIONS = {"max_pool2d_with_indices": 2, "max_pool3d_with_indices": 3}


@dataclass(frozen=True)
class Pointer:
    values: torch.Tensor  # among which the op chose
    dim: int
    fixes_ties: bool  # the op says which of several equal values it takes

    def follow(self, indices: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
        """`table` has an entry for each of the values."""
        shape = list(table.shape)
        shape[self.dim] = -1
        return table.gather(self.dim, indices.reshape(shape)).view(indices.shape)

    def is_in_range(self, indices: torch.Tensor) -> torch.Tensor:
        return (indices >= 0) & (indices < self.values.shape[self.dim])


def pointer_of(op: Any, name: str, args: Any, kwargs: Any, values: torch.Tensor) -> Pointer | None:
    """For an op's integer result. `values` stands for its first operand."""
    if not (values.is_floating_point() and values.dim() and values.numel()):
        return None
    if name in _POOLED_DIMENSIONS:
        return Pointer(values.flatten(-_POOLED_DIMENSIONS[name]).cpu().clone(), -1, fixes_ties=False)
    if name not in (*_FIRST_OF_EQUALS, *_ANY_OF_EQUALS):
        return None
    dim, values = argument_named("dim", op, args, kwargs), values.cpu().clone()
    fixes_ties = name in _FIRST_OF_EQUALS or bool(kwargs.get("stable"))
    return Pointer(values.flatten(), 0, fixes_ties) if dim is None else Pointer(values, dim, fixes_ties)


def sorted_with_ties_in_any_order(op: Any, args: Any, kwargs: Any, seed: int) -> Any:
    """As a sort that need not be stable may give them. What follows its indices, such as its gradient, follows that."""
    values, dim = args[0], argument_named("dim", op, args, kwargs)
    if not values.dim():
        return op(*args, **kwargs)
    order = torch.randperm(values.shape[dim], generator=torch.Generator().manual_seed(seed)).to(values.device)
    in_order, indices = op(values.index_select(dim, order), *args[1:], **kwargs)
    return in_order, order[indices]
