"""What one object held at one moment, shallowly, and putting that back."""

import array
import collections
import contextlib
import copy
import operator
import struct
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from harness.repro.holding import is_opaque, slots_of
from harness.repro.subclasses import parts_of
from harness.run.compat.tensors import hook_tables_of, set_version, version_of
from harness.run.same import identical

ABSENT = object()
Entries = list[tuple[Any, Any]]


class Record:
    def has_changed(self) -> bool:
        raise NotImplementedError

    def put_back(self) -> None:
        """It may raise, or do nothing, where that cannot be done."""
        raise NotImplementedError

    def new_entries(self) -> dict[str, Any]:
        """By the text that leads to each from the object."""
        return {}


class Table(Record):
    """Anything that holds other objects by key or by place."""

    def __init__(self, read: Callable[[], Entries], write: Callable[[Entries], None], step: str = "[{!r}]") -> None:
        self._read, self._write, self._step = read, write, step
        self.before = read()

    def has_changed(self) -> bool:
        now = self._read()
        return len(now) != len(self.before) or not all(map(_is_the_same_entry, now, self.before))

    def put_back(self) -> None:
        self._write(self.before)

    def new_entries(self) -> dict[str, Any]:
        old = dict(self.before)
        new = [(at, key, value) for at, (key, value) in enumerate(self._read()) if old.get(key, ABSENT) is not value]
        return {self._step.format(key if is_opaque(key) else at): value for at, key, value in new}


def _is_the_same_entry(first: tuple[Any, Any], second: tuple[Any, Any]) -> bool:
    return first[1] is second[1] and (first[0] is second[0] or (is_opaque(first[0]) and first[0] == second[0]))


def _of_a_dict(table: dict[Any, Any], step: str = "[{!r}]") -> Table:
    """By the base class's methods. A subclass may hand out something else, or refuse to be written."""
    base: Any = collections.OrderedDict if isinstance(table, collections.OrderedDict) else dict

    def write(entries: Entries) -> None:
        base.clear(table)
        for key, value in entries:
            base.__setitem__(table, key, value)

    return Table(lambda: list(base.items(table)), write, step)


def _of_a_sequence(items: Any) -> Table:
    base: Any = list if isinstance(items, list) else collections.deque

    def write(entries: Entries) -> None:
        base.clear(items)
        base.extend(items, [value for _, value in entries])

    return Table(lambda: list(enumerate(base.__iter__(items))), write)


def _of_a_set(members: set[Any]) -> Table:
    def write(entries: Entries) -> None:
        set.clear(members)
        set.update(members, [value for _, value in entries])

    return Table(lambda: [(id(each), each) for each in sorted(members, key=id)], write, step="{{}}")


def of_attributes(owner: Any, names: list[str], read: Callable[[str], Any], step: str = ".{}") -> Table:
    """`read` gives ABSENT for one that is not set."""
    base: Any = type if isinstance(owner, type) else object

    def write(entries: Entries) -> None:
        for name, value in entries:
            if read(name) is not value:
                base.__delattr__(owner, name) if value is ABSENT else base.__setattr__(owner, name, value)

    return Table(lambda: [(name, read(name)) for name in names], write, step)


def of_a_global(namespace: dict[str, Any], name: str) -> Table:
    """One name alone, for Dynamo keeps its compiled functions among the others."""

    def write(entries: Entries) -> None:
        namespace.pop(name) if entries[0][1] is ABSENT else namespace.update(entries)

    return Table(lambda: [(name, namespace.get(name, ABSENT))], write, step="")


def _of_a_class(kind: type) -> Table:
    def read() -> Entries:
        return [(name, value) for name, value in vars(kind).items() if not name.startswith("__")]

    def write(entries: Entries) -> None:
        for name in dict(read()).keys() - dict(entries).keys():
            type.__delattr__(kind, name)
        for name, value in entries:
            type.__setattr__(kind, name, value)

    return Table(lambda: sorted(read(), key=operator.itemgetter(0)), write, step=".{}")


def contents_of(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def is_an_array(value: Any) -> bool:
    """The environment under test need not have numpy."""
    return isinstance(value, getattr(sys.modules.get("numpy"), "ndarray", ()))


class Buffer(Record):
    """A numpy array, or another block of numbers."""

    def __init__(self, numbers: Any) -> None:
        self.numbers, self.before = numbers, copy.copy(numbers)

    def has_changed(self) -> bool:
        return not _alike(self.numbers, self.before)

    def put_back(self) -> None:
        self.numbers[... if is_an_array(self.numbers) else slice(None)] = self.before


class Native(Record):
    """State that is kept in C, such as a generator's or an iterator's. Pickling's protocol reaches it."""

    def __init__(self, owner: Any) -> None:
        self.owner, self.before = owner, self._state(owner)

    @staticmethod
    def _state(owner: Any) -> Any:
        if isinstance(owner, types.GeneratorType):  # which can only be watched
            frame = owner.gi_frame
            return (None, frame and (frame.f_lasti, dict(frame.f_locals)))
        return owner.__reduce_ex__(4)[:3]

    def has_changed(self) -> bool:
        return not _alike(self._state(self.owner)[1:], self.before[1:])

    def put_back(self) -> None:
        self.owner.__setstate__(self.before[2])


def _alike(first: Any, second: Any) -> bool:
    """Pickling's states are made anew each time. Any other object in one has a record of its own."""
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, dict):
        return _alike(list(first.items()), list(second.items()))
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(_alike, first, second))
    if is_an_array(first):
        return first.shape == second.shape and first.tobytes() == second.tobytes()
    if isinstance(first, torch.Tensor | int | float | str | bytes | bytearray | array.array | range):
        return identical(first, second)
    return True


class Original:
    """A tensor as it was. It does not hold the tensor itself, so it keeps none alive."""

    def __init__(self, tensor: torch.Tensor, with_values: bool = True) -> None:
        self.is_leaf, self.requires_grad = tensor.is_leaf, tensor.requires_grad
        self.gradient = tensor.grad if tensor.is_leaf else None
        self.version = version_of(tensor)
        self.hooks = [dict(table or {}) for table in hook_tables_of(tensor)]
        self.memory = tensor.data  # which stays as it is if the tensor is cast or resized
        self.values = self.memory.clone() if with_values and _has_its_memory(tensor) else None

    def describes(self, tensor: torch.Tensor) -> bool:
        return (
            (tensor.is_leaf, tensor.requires_grad) == (self.is_leaf, self.requires_grad)
            and (not self.is_leaf or tensor.grad is self.gradient)
            and [table or {} for table in hook_tables_of(tensor)] == self.hooks
            and _layout(tensor) == _layout(self.memory)
            and not self._was_written(tensor)
        )

    def _was_written(self, tensor: torch.Tensor) -> bool:
        # Batch norm, and a write through `.data`, leave the version as it was.
        if version_of(tensor) != self.version:
            return True
        return self.values is not None and not (_has_its_memory(tensor) and identical(tensor.data, self.values))

    def put_back(self, tensor: torch.Tensor) -> None:
        if self.is_leaf and not tensor.is_leaf:
            tensor.detach_()
        if _layout(tensor) != _layout(self.memory):
            tensor.grad, tensor.data = None, self.memory
        if self.values is not None and self._was_written(tensor):
            if not _has_its_memory(tensor):
                tensor.untyped_storage().resize_(_bytes_needed(tensor))
            with torch.inference_mode(tensor.is_inference()):
                tensor.data.copy_(self.values)
            set_version(tensor, self.version)  # or a backward of the caller's that is pending would refuse to run
        if self.is_leaf:
            tensor.requires_grad, tensor.grad = self.requires_grad, self.gradient
        for table, hooks in zip(hook_tables_of(tensor), self.hooks):
            if table is not None and table != hooks:
                table.clear()
                table.update(hooks)


def _is_plain(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested and parts_of(tensor)[0] is tensor


def _layout(tensor: torch.Tensor) -> tuple[Any, ...]:
    if not _is_plain(tensor):
        return tensor.dtype, tensor.device
    return tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset(), id(tensor.untyped_storage())


def _bytes_needed(tensor: torch.Tensor) -> int:
    last = tensor.storage_offset() + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return int(last + 1) * tensor.element_size() if tensor.numel() else 0


def _has_its_memory(tensor: torch.Tensor) -> bool:
    """A sharded model frees that of its whole parameters between calls."""
    if tensor.is_meta:
        return False
    return not _is_plain(tensor) or tensor.untyped_storage().nbytes() >= _bytes_needed(tensor)


class TensorRecord(Record):
    def __init__(self, tensor: torch.Tensor, original: Original) -> None:
        self.tensor, self.original = tensor, original

    def has_changed(self) -> bool:
        return not self.original.describes(self.tensor)

    def put_back(self) -> None:
        self.original.put_back(self.tensor)


def records_of(value: Any) -> Iterator[Record]:
    """For all that can change in it, but for a tensor's values."""
    if isinstance(value, type):
        yield _of_a_class(value)
        return
    if isinstance(value, dict):
        yield _of_a_dict(value)
    elif isinstance(value, list | collections.deque):
        yield _of_a_sequence(value)
    elif isinstance(value, set):
        yield _of_a_set(value)
    elif is_an_array(value) or isinstance(value, bytearray | array.array):
        yield Buffer(value)
    elif isinstance(value, types.CellType):
        yield of_attributes(value, ["cell_contents"], lambda _: contents_of(value), step="")
    elif _keeps_state_in_c(value):
        with contextlib.suppress(Exception):  # it cannot be pickled, so there is no way to see inside it
            yield Native(value)
    if type(value).__dictoffset__:
        yield _of_a_dict(vars(value), step=".{}")
        yield of_attributes(value, ["__class__"], lambda _: type(value))
    if names := [name for kind in type(value).__mro__ for name in _slot_names(kind)]:
        yield of_attributes(value, names, lambda name: slots_of(value).get(name, ABSENT))


def _slot_names(kind: type) -> list[str]:
    members = vars(kind).items() if "__slots__" in vars(kind) else ()
    return [name for name, member in members if isinstance(member, types.MemberDescriptorType)]


def _keeps_state_in_c(value: Any) -> bool:
    if isinstance(value, torch.Tensor | torch.nn.Module | tuple | frozenset) or callable(value):
        return False
    # An instance of a Python class is no larger than its slots, its dict and its weak references need.
    kind = type(value)
    pointers = sum(len(_slot_names(each)) for each in kind.__mro__)
    pointers += (kind.__dictoffset__ > 0) + (kind.__weakrefoffset__ > 0)
    return kind.__basicsize__ > object.__basicsize__ + struct.calcsize("P") * pointers
