"""A shallow record of everything that a case can reach.

It follows what objects hold, and the globals that the user's code names. It stops at torch's compiler, at the standard
library's own classes, and at what belongs to the process, such as files, loggers and threads.
"""

import contextlib
import sys
import types
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from harness.repro.holding import held_by, reach
from harness.repro.trees import named_tensors
from harness.run.compat.tensors import hook_tables_of, is_faking, is_transformed
from harness.run.frames import is_installed, is_users
from harness.run.state.records import Original, Record, TensorRecord, contents_of, is_an_array, of_a_global, records_of

MOST_OBJECTS = 200_000
MOST_BYTES = 1 << 30  # that are copied of tensors and arrays which the case is not seen to use


@dataclass(frozen=True)
class _Entry:
    path: str
    record: Record
    is_a_librarys: bool  # reached only through the globals of an installed package


class Snapshot:
    def __init__(self) -> None:
        self.found: dict[int, tuple[str, Any]] = {}  # each object with its path, by its id
        self.lost: dict[str, None] = {}  # the paths of what has changed for good
        self.unwatched: list[str] = []  # and of what was too much to record
        self.tensors: dict[int, TensorRecord] = {}
        self._entries: list[_Entry] = []
        self._seen: set[int] = set()
        self._globals: set[tuple[int, str]] = set()
        self._bytes = 0
        self._in_a_library = False

    def add(self, roots: dict[str, Any]) -> None:
        for path, value in reach(roots, self._children, self._seen):
            if len(self.found) >= MOST_OBJECTS:
                self.unwatched.append(f"what lies beyond {path}")
                return
            self.found[id(value)] = path, value
            self._entries += [_Entry(path, each, self._in_a_library) for each in self._records_of(path, value)]

    def add_globals_of(self, code: types.CodeType, namespace: dict[str, Any]) -> None:
        self._in_a_library = is_installed(code.co_filename)
        self.add(self._named_by(code, namespace))
        self._in_a_library = False

    def add_tensor(self, path: str, tensor: torch.Tensor, original: Original) -> None:
        """One that the case uses, as it was before."""
        if id(tensor) in self.tensors:
            self.tensors[id(tensor)].original = original
        else:
            self.tensors[id(tensor)] = TensorRecord(tensor, original)
            self._entries.append(_Entry(path, self.tensors[id(tensor)], is_a_librarys=False))

    def keep_values_of(self, tensor: torch.Tensor) -> None:
        """However large it is."""
        if id(tensor) in self.tensors and self.tensors[id(tensor)].original.values is None:
            self.add_tensor("", tensor, Original(tensor))

    def _records_of(self, path: str, value: Any) -> list[Record]:
        if isinstance(value, type | types.ModuleType) and not (isinstance(value, type) and _is_own(value)):
            return []
        if is_an_array(value) and not (value.flags.writeable and self._fits(value.nbytes)):
            self.unwatched += [path] if value.flags.writeable else []
            return []
        records = list(records_of(value))
        if isinstance(value, torch.Tensor) and _is_real(value):
            original = Original(value, with_values=self._fits(value.numel() * value.element_size()))
            self.tensors[id(value)] = TensorRecord(value, original)
            records.append(self.tensors[id(value)])
        return records

    def _fits(self, size: int) -> bool:
        if fits := self._bytes + size <= MOST_BYTES:
            self._bytes += size
        return fits

    def _children(self, path: str, value: Any) -> dict[str, Any]:
        """Variables go by their own names, as the user knows them."""
        if isinstance(value, type):
            own = {f"{value.__name__}.{name}": each for name, each in vars(value).items()} if _is_own(value) else {}
            return {**own, **{base.__qualname__: base for base in value.__bases__}}
        if isinstance(value, types.CellType):
            return {path: contents_of(value)}
        if isinstance(value, types.MethodType):
            return {"self": value.__self__, path: value.__func__}
        children = {f"{path}{step}".lstrip("."): child for step, child in held_by(value).items()}
        if isinstance(value, torch.Tensor):
            return {**children, f"{path}.grad": value.grad if value.is_leaf else None, **_hooks_of(path, value)}
        if isinstance(value, torch.nn.Module):
            named = *value.named_children(), *value.named_parameters(recurse=False), *value.named_buffers(recurse=False)
            children = {**{f"{path}.{name}".lstrip("."): child for name, child in named}, **children}
        if isinstance(value, types.FunctionType):
            code = value.__code__
            parameters = reversed(code.co_varnames[: code.co_argcount])
            variables = dict(zip(parameters, reversed(value.__defaults__ or ())), **(value.__kwdefaults__ or {}))
            variables |= zip(code.co_freevars, value.__closure__ or ())
            if is_users(code.co_filename) and not is_installed(code.co_filename):
                variables |= self._named_by(code, value.__globals__)
            children = {**variables, **children}
        return {**children, f"{path}.__class__": type(value)}

    def _named_by(self, code: types.CodeType, namespace: dict[str, Any]) -> dict[str, Any]:
        """The globals that the code names, and those of the user's modules that it names. Each gets a record."""
        names = list(dict.fromkeys(_names_in(code)))
        named: dict[str, Any] = {}
        spaces = [("", namespace)]
        for prefix, space in spaces:
            for name in names:
                value = space.get(name, sys.modules.get(name) if not prefix else None)
                if isinstance(value, types.ModuleType):
                    if _is_own(value) and all(vars(value) is not each for _, each in spaces):
                        spaces.append((f"{prefix}{name}.", vars(value)))
                elif (id(space), name) not in self._globals:
                    self._globals.add((id(space), name))
                    self._entries.append(_Entry(prefix + name, of_a_global(space, name), self._in_a_library))
                    named[prefix + name] = value
        return named

    def new_tensors(self) -> dict[str, torch.Tensor]:
        """Those that have been left in a container, an attribute or a variable."""
        found: dict[str, torch.Tensor] = {}
        for entry in self._entries:
            if not isinstance(entry.record, TensorRecord) and entry.record.has_changed():
                found.update(self._new_tensors_in(entry))
        return found

    def _new_tensors_in(self, entry: _Entry) -> dict[str, torch.Tensor]:
        found = {}
        for step, value in entry.record.new_entries().items():
            found.update(named_tensors(value, f"{entry.path}{step}".lstrip(".")))
        return found

    def restore(self) -> None:
        changed = [entry for entry in self._entries if entry.record.has_changed() and self._is_the_cases(entry)]
        for entry in changed:
            with contextlib.suppress(Exception):  # the comparison says so
                entry.record.put_back()
        self.lost.update(dict.fromkeys(entry.path or "fn" for entry in changed if entry.record.has_changed()))

    def _is_the_cases(self, entry: _Entry) -> bool:
        """A library fills its tables as it imports, and it will not import again. So only its tensors count."""
        return not entry.is_a_librarys or isinstance(entry.record, TensorRecord) or bool(self._new_tensors_in(entry))

    def shortcomings(self) -> list[str]:
        """As sentences."""
        sentences = []
        if self.lost:
            sentences.append(f"The harness could not put back {', '.join(self.lost)}, which the case has changed.")
        if self.unwatched:
            sentences.append(f"Too large to copy, and so not put back if it changed: {', '.join(self.unwatched)}.")
        return sentences


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _is_own(definition: type | types.ModuleType) -> bool:
    """Whether the user wrote this class or module. One with no file is a notebook's, or a class that is built in."""
    module = sys.modules.get(definition.__module__) if isinstance(definition, type) else definition
    file = vars(module).get("__file__") if module else None
    if file is None:
        return module is None or module.__name__ == "__main__"
    return is_users(file) and not is_installed(file)


def _is_real(tensor: torch.Tensor) -> bool:
    return not (is_transformed(tensor) or is_faking([type(tensor)]) or torch.nn.parameter.is_lazy(tensor))


def _hooks_of(path: str, tensor: torch.Tensor) -> dict[str, Any]:
    hooks = [hook for table in hook_tables_of(tensor) for hook in (table or {}).values()]
    return {f"hook {at} of {path}": hook for at, hook in enumerate(hooks)}
