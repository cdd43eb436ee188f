"""The parameters, buffers, tensors and containers that a case uses, and putting them back."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from harness.repro.trees import named_tensors
from harness.run.compat.dynamo import undo_compiling_in_place
from harness.run.compat.tensors import set_version, tables_of, version_of
from harness.run.same import identical

_ABSENT = object()


class Snapshot:
    """What a dict, a list or a deque held at one moment."""

    def __init__(self, name: str, container: Any) -> None:
        self.name, self.container = name, container
        self._before = self._entries()

    def _entries(self) -> dict[Any, Any]:
        # What a dict really holds. A subclass may hand out something else, and that must never be written back.
        return dict(dict.items(self.container) if isinstance(self.container, dict) else enumerate(self.container))

    def _new_entries(self) -> dict[Any, Any]:
        return {key: value for key, value in self._entries().items() if self._before.get(key, _ABSENT) is not value}

    def new_tensors(self) -> dict[str, torch.Tensor]:
        return named_tensors(self._new_entries(), self.name)

    def restore(self) -> None:
        if len(self.container) == len(self._before) and not self._new_entries():
            return
        if isinstance(self.container, dict):
            for key in self.container.keys() - self._before.keys():
                del self.container[key]
            self.container.update(self._before)
        else:
            self.container.clear()
            self.container.extend(self._before.values())


def snapshots_of(root: torch.nn.Module, prefix: str) -> list[Snapshot]:
    return [Snapshot(name, table) for name, module in root.named_modules(prefix=prefix) for table in tables_of(module)]


@dataclass(frozen=True)
class Original:
    """A tensor as it was. It does not hold the tensor itself, so it keeps none alive."""

    values: torch.Tensor
    version: int
    requires_grad: bool

    @staticmethod
    def of(tensor: torch.Tensor) -> "Original":
        return Original(tensor.detach().clone(), version_of(tensor), tensor.requires_grad)

    def put_back(self, tensor: torch.Tensor) -> None:
        # Batch norm, and a write through `.data`, leave the version as it was.
        if version_of(tensor) != self.version or not identical(tensor.detach(), self.values):
            tensor.data.copy_(self.values)
            set_version(tensor, self.version)  # or a backward of the caller's that is pending would refuse to run
        if tensor.requires_grad != self.requires_grad and tensor.is_leaf:
            tensor.requires_grad_(self.requires_grad)


@dataclass
class State:
    modules: dict[str, torch.nn.Module] = field(default_factory=dict)  # none is part of another
    loose: dict[str, torch.Tensor] = field(default_factory=dict)  # those that belong to no module
    containers: dict[str, Any] = field(default_factory=dict)  # in which the case stores tensors
    order: list[str] = field(default_factory=list)  # these tensors come first, as they do in a repro
    own_backward: bool = False  # the case is a whole step, which leaves no graph to differentiate
    has_optimizer: bool = False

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
        named = dict(found.values())
        return {name: named[name] for name in (*self.order, *named) if name in named}

    def module_names(self) -> dict[int, str]:
        roots = reversed(self.modules.items())
        return {id(child): name for prefix, root in roots for name, child in root.named_modules(prefix=prefix)}

    @functools.cached_property
    def _originals(self) -> list[tuple[torch.Tensor, Original]]:
        return [(tensor, Original.of(tensor)) for tensor in self.tensors().values()]

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[list[Snapshot]]:
        """Lend the state to one call, with no gradients. Afterwards all is as it was."""
        gradients = [(tensor, tensor.grad) for tensor, _ in self._originals if tensor.is_leaf]
        snapshots = [Snapshot(name, container) for name, container in self.containers.items()]
        for prefix, root in self.modules.items():
            snapshots += snapshots_of(root, prefix)
            undo_compiling_in_place(root)  # or its own compiler would run, and not the one under test
        for tensor, _ in gradients:
            tensor.grad = None
        try:
            yield snapshots
        finally:
            for snapshot in snapshots:
                snapshot.restore()
            for tensor, original in self._originals:
                original.put_back(tensor)
            for tensor, gradient in gradients:
                tensor.grad = gradient
