"""What any object holds. Results and state are both found this way."""

import collections
import contextlib
import gc
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

# Their objects belong to the process, and to no case.
MACHINERY = (
    *("logging", "threading", "_thread", "queue", "_io", "asyncio", "concurrent", "multiprocessing", "socket"),
    *("weakref", "typing", "enum", "_pytest", "torch.fx.graph", "torch.fx.node", "torch.distributed.distributed_c10d"),
    *("torch._ops", "torch._library", "torch.library", "torch._dynamo", "torch._inductor", "torch._subclasses"),
)


def is_opaque(value: Any) -> bool:
    if isinstance(value, torch.Tensor | torch.nn.Module):
        return False
    if isinstance(value, str | bytes | int | float | complex | types.CodeType | types.FrameType | None):
        return True
    return f"{type(value).__module__}.".startswith(tuple(f"{name}." for name in MACHINERY))


def place_in_a_set(value: Any) -> tuple[str, float]:
    """A set orders tensors by their addresses, which differ from run to run."""
    if not isinstance(value, torch.Tensor):
        return repr(value) if is_opaque(value) else type(value).__name__, 0.0
    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        return f"{value.dtype} {list(value.shape)}", 0.0
    with _disable_current_modes():
        numbers = value.detach().flatten().real.cpu().double().nan_to_num(0, 0, 0)
        return f"{value.dtype} {list(value.shape)}", float(numbers.cumsum(0).sum())


def items_of(value: Any) -> dict[str, Any]:
    """By the text that leads from a container to each."""
    if isinstance(value, dict):
        keys = [key if is_opaque(key) or isinstance(key, tuple) else at for at, key in enumerate(dict.keys(value))]
        return {f"[{key!r}]": child for key, child in zip(keys, dict.values(value))}
    if isinstance(value, set | frozenset):
        return {f"{{{at}}}": child for at, child in enumerate(sorted(value, key=place_in_a_set))}
    if isinstance(value, list | tuple | collections.deque):
        return {f"[{at}]": child for at, child in enumerate(value)}
    return {}


def slots_of(value: Any) -> dict[str, Any]:
    """Those that are filled."""
    found = {}
    for kind in type(value).__mro__:
        for name, slot in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(slot, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found


def attributes_of(value: Any) -> dict[str, Any]:
    own = vars(value) if type(value).__dictoffset__ else {}
    return {f".{name}": child for name, child in {**own, **slots_of(value)}.items()}


def held_by(value: Any) -> dict[str, Any]:
    if is_opaque(value) or isinstance(value, type | types.ModuleType):
        return {}
    held = {**items_of(value), **attributes_of(value)}
    if isinstance(value, types.FunctionType):
        others = [*(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__]
    elif isinstance(value, torch.Tensor):
        others = []
    else:  # whatever Python's collector knows it to hold
        named = {id(each) for each in (*held.values(), getattr(value, "__dict__", None), type(value))}
        others = [each for each in gc.get_referents(value) if id(each) not in named]
    return {**held, **{f"<{at}>": child for at, child in enumerate(others)}}


def reach(
    roots: dict[str, Any], children: Callable[[str, Any], dict[str, Any]], seen: set[int]
) -> Iterator[tuple[str, Any]]:
    """Each object once, by its shortest path. `children` gives those of one object, by their whole paths."""
    pending = collections.deque(roots.items())
    while pending:
        path, value = pending.popleft()
        if id(value) not in seen and not is_opaque(value):
            seen.add(id(value))
            yield path, value
            pending.extend(children(path, value).items())


def tensors_held_by(value: Any) -> dict[str, torch.Tensor]:
    def children(path: str, parent: Any) -> dict[str, Any]:
        return {} if isinstance(parent, torch.Tensor) else {path + step: each for step, each in held_by(parent).items()}

    return {path: each for path, each in reach({"": value}, children, set()) if isinstance(each, torch.Tensor)}
