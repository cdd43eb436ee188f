"""Tensors inside nested inputs and outputs: sequences, mappings, dataclasses, modules and plain objects."""

import collections
import copy
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch


def children_of(value: Any) -> dict[str, Any]:
    """By the text that leads from the value to each."""
    if isinstance(value, torch.nn.Module):
        return {f".{name}": tensor for name, tensor in (*value.named_parameters(), *value.named_buffers())}
    if callable(value):
        return {}
    if isinstance(value, Mapping):
        keys = [position if torch.is_tensor(key) else key for position, key in enumerate(value)]
        return {f"[{key!r}]": child for key, child in zip(keys, value.values())}
    if isinstance(value, list | tuple | collections.deque):
        return {f"[{position}]": child for position, child in enumerate(value)}
    if hasattr(value, "__array_interface__"):
        numeric = value.dtype.kind in "biufc"
        return {"[...]": torch.tensor(value.copy(), device="cpu") if numeric else value.tolist()}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        names = sorted(getattr(value, "__dict__", {}))
        for kind in type(value).__mro__:
            names += [name for name, slot in vars(kind).items() if type(slot).__name__ == "member_descriptor"]
    return {f".{name}": getattr(value, name, None) for name in names}


def walk(value: Any, path: str, parents: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each leaf with its path. A container yields its type's name, so that structure compares too."""
    plain = str | bytes | int | float | complex | None
    symbolic = torch.SymInt | torch.SymFloat | torch.SymBool
    if isinstance(value, torch.Tensor | torch.dtype | torch.device | plain | symbolic):
        yield path, value
        return
    yield path, f"<{type(value).__name__}>"
    if id(value) not in parents:
        for step, child in children_of(value).items():
            yield from walk(child, path + step, (*parents, id(value)))


def leaves_of(value: Any) -> list[Any]:
    return [leaf for _, leaf in walk(value, "") if not isinstance(leaf, str)]


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves_of(value) if isinstance(leaf, torch.Tensor)]


def named_tensors(value: Any, path: str = "") -> dict[str, torch.Tensor]:
    return {where: leaf for where, leaf in walk(value, path) if isinstance(leaf, torch.Tensor)}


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
