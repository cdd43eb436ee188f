"""The parameters, buffers and global tensors that a case can reach, and putting them back."""

import contextlib
import functools
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from harness.run import torch_api


class State:
    def __init__(self, roots: Mapping[str, Any]) -> None:
        self.modules = {name: root for name, root in roots.items() if isinstance(root, torch.nn.Module)}
        self.loose = {name: root for name, root in roots.items() if isinstance(root, torch.Tensor)}

    @staticmethod
    def of(fn: Any, others: Mapping[str, Any]) -> "State":
        return State({**_reachable(fn, set()), **{name: each for name, each in others.items() if each is not fn}})

    def tensors(self) -> dict[str, torch.Tensor]:
        """Each tensor once, so tied weights have one name."""
        found: dict[int, tuple[str, torch.Tensor]] = {}
        for prefix, module in self.modules.items():
            for name, tensor in (*module.named_parameters(prefix), *module.named_buffers(prefix)):
                found.setdefault(id(tensor), (name, tensor))
            for path, child in module.named_modules(prefix=prefix):
                for name, value in vars(child).items():
                    if isinstance(value, torch.Tensor):
                        found.setdefault(id(value), (f"{path}.{name}".lstrip("."), value))
        for name, tensor in self.loose.items():
            found.setdefault(id(tensor), (name, tensor))
        return dict(found.values())

    def module_names(self) -> dict[int, str]:
        roots = reversed(self.modules.items())
        return {id(child): name for prefix, root in roots for name, child in root.named_modules(prefix=prefix)}

    @functools.cached_property
    def _originals(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        return [(tensor, tensor.detach().clone()) for tensor in self.tensors().values()]

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        """Lend the state to one call, with no gradients. Afterwards all is as it was."""
        saved = [
            (tensor, values, torch_api.version_of(tensor), tensor.grad if tensor.is_leaf else None)
            for tensor, values in self._originals
        ]
        tables: list[tuple[Any, Any]] = [
            (table, dict(table))
            for root in self.modules.values()
            for module in root.modules()
            for table in torch_api.tables_of(module)
        ]
        for tensor, *_ in saved:
            tensor.grad = None
        try:
            yield
        finally:
            for table, entries in tables:
                if table.keys() != entries.keys() or any(table[key] is not entries[key] for key in entries):
                    table.clear()
                    table.update(entries)
            for tensor, values, version, gradient in saved:
                # Batch norm writes to its buffers without changing their version.
                unseen = not tensor.requires_grad and not torch.equal(tensor, values)
                if unseen or torch_api.version_of(tensor) != version:
                    tensor.data.copy_(values)
                tensor.grad = gradient


def _reachable(fn: Any, visited: set[int]) -> dict[str, Any]:
    """Modules and tensors that a callable is, is bound to, closes over or names."""
    if id(fn) in visited:
        return {}
    visited.add(id(fn))
    if isinstance(fn, torch.nn.Module):
        return {"": fn}
    if inspect.ismethod(fn):
        return {**_reachable(fn.__self__, visited), **_reachable(fn.__func__, visited)}
    if isinstance(fn, functools.partial):
        named = {"": fn.func, **{f"args[{at}]": each for at, each in enumerate(fn.args)}, **fn.keywords}
    elif inspect.isfunction(fn):
        named = {name: fn.__globals__[name] for name in fn.__code__.co_names if name in fn.__globals__}
        for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or ()):
            with contextlib.suppress(ValueError):  # a variable that is not assigned yet
                named[name] = cell.cell_contents
    else:
        named = dict(getattr(fn, "__dict__", {}))
    found = {}
    for name, value in named.items():
        if isinstance(value, torch.nn.Module | torch.Tensor):
            found[name] = value
        elif isinstance(value, list | tuple | dict):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            kinds = (torch.nn.Module, torch.Tensor)
            found.update({f"{name}[{key!r}]": each for key, each in items if isinstance(each, kinds)})
        elif isinstance(value, functools.partial) or inspect.ismethod(value) or _is_users_function(value):
            found.update(_reachable(value, visited))
    return found


def _is_users_function(value: Any) -> bool:
    return inspect.isfunction(value) and not (inspect.unwrap(value).__module__ or "").startswith("torch.")
