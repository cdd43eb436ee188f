"""Tensors inside nested inputs and outputs: sequences, mappings, dataclasses and plain objects."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import torch


def walk(value: Any, path: str, seen: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each leaf with its path. A container yields its type's name, so that structure compares too."""
    if isinstance(value, torch.Tensor | str | bytes | int | float | complex | None):
        yield path, value
        return
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool | torch.dtype | torch.device):
        yield path, value
        return
    yield path, f"<{type(value).__name__}>"
    if id(value) in seen or callable(value):
        return
    if isinstance(value, Mapping):
        children = [(f"[{key!r}]", child) for key, child in value.items()]
    elif isinstance(value, list | tuple):
        children = [(f"[{position}]", child) for position, child in enumerate(value)]
    elif dataclasses.is_dataclass(value):
        children = [(f".{each.name}", getattr(value, each.name, None)) for each in dataclasses.fields(value)]
    else:
        children = [(f".{name}", child) for name, child in sorted(getattr(value, "__dict__", {}).items())]
    for step, child in children:
        yield from walk(child, path + step, (*seen, id(value)))


def tensors(value: Any, path: str = "") -> dict[str, torch.Tensor]:
    return {where: leaf for where, leaf in walk(value, path) if isinstance(leaf, torch.Tensor)}


def with_tensors(value: Any, new: list[torch.Tensor]) -> Any:
    """A copy of `value` that holds `new` in place of its tensors."""
    return copy.deepcopy(value, {id(old): each for old, each in zip(tensors(value).values(), new)})


def flat_tensors(value: Any) -> list[torch.Tensor]:
    """The tensors among an op's arguments or results. This one runs for every op, so it is short."""
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [tensor for each in value for tensor in flat_tensors(each)]
    return []
