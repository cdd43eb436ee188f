"""Tensors inside nested inputs and results."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from harness.repro.holding import attributes_of, held_by, items_of, tensors_held_by


def children_of(value: Any, is_a_result: bool = False) -> dict[str, Any]:
    """By the text that leads from the value to each. What a callable among the inputs holds is state, and no input."""
    if isinstance(value, torch.nn.Module):
        return {f".{name}": tensor for name, tensor in (*value.named_parameters(), *value.named_buffers())}
    if callable(value):
        return tensors_held_by(value) if is_a_result else {}
    if hasattr(value, "__array_interface__"):
        numeric = value.dtype.kind in "biufc"
        return {"[...]": torch.tensor(value.copy(), device="cpu") if numeric else value.tolist()}
    if not held_by(value):
        return {}
    items = items_of(dict(value.items()) if isinstance(value, Mapping) else value)
    children = items or dict(sorted(attributes_of(value).items()))
    if not is_a_result:
        return children
    # Such as an attribute of a list, or the rest of an iterator.
    found = {id(each) for each in tensors_held_by(list(children.values())).values()}
    return {**children, **{step: each for step, each in tensors_held_by(value).items() if id(each) not in found}}


def walk(value: Any, path: str, is_a_result: bool = True, parents: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each leaf with its path. A container yields its type's name, so that structure compares too."""
    plain = str | bytes | int | float | complex | None
    symbolic = torch.SymInt | torch.SymFloat | torch.SymBool
    if isinstance(value, torch.Tensor | torch.dtype | torch.device | plain | symbolic):
        yield path, value
        return
    yield path, f"<{type(value).__name__}>"
    if id(value) not in parents:
        for step, child in children_of(value, is_a_result).items():
            yield from walk(child, path + step, is_a_result, (*parents, id(value)))


def leaves_of(result: Any) -> list[Any]:
    return [leaf for _, leaf in walk(result, "") if not isinstance(leaf, str)]


def given_leaves(value: Any) -> list[Any]:
    return [leaf for _, leaf in walk(value, "", is_a_result=False)]


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in given_leaves(value) if isinstance(leaf, torch.Tensor)]


def named_tensors(value: Any, path: str = "", is_a_result: bool = False) -> dict[str, torch.Tensor]:
    return {where: leaf for where, leaf in walk(value, path, is_a_result) if isinstance(leaf, torch.Tensor)}


def with_tensors(value: Any, new: Sequence[torch.Tensor]) -> Any:
    """A copy of `value` that holds `new` in place of its tensors."""
    return copy.deepcopy(value, {id(old): each for old, each in zip(tensors_in(value), new)})


def flat_tensors(value: Any) -> list[torch.Tensor]:
    """The tensors among an op's arguments or results. This one runs for every op, so it is short."""
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [tensor for each in value for tensor in flat_tensors(each)]
    return []
