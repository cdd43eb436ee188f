"""Which op last wrote each piece of memory, and which ops share one."""

import weakref
from collections.abc import Callable
from typing import Any

import torch

from harness.run.eager.op import EagerOp
from harness.run.tracer import Executed


class Memory:
    """Each table is by storage."""

    def __init__(self, fingerprint: Callable[[torch.Tensor], int]) -> None:
        self._fingerprint = fingerprint
        self._writers: weakref.WeakKeyDictionary[Any, EagerOp] = weakref.WeakKeyDictionary()
        self._memories: weakref.WeakKeyDictionary[Any, list[EagerOp]] = weakref.WeakKeyDictionary()
        # Of the inference tensors that were viewed. Such a view does not know its base.
        self._layouts: weakref.WeakKeyDictionary[Any, tuple[Any, ...]] = weakref.WeakKeyDictionary()
        # An input that is a view is all that a graph sees of its memory.
        self._given_views: weakref.WeakKeyDictionary[Any, list[torch.Tensor]] = weakref.WeakKeyDictionary()

    def writers_of(self, tensors: list[torch.Tensor]) -> list[EagerOp]:
        return [self._writers[storage] for storage in _storages(tensors) if storage in self._writers]

    def note_what_is_kept(self) -> None:
        for op in self._writers.values():
            op.kept = True

    def follow(self, op: EagerOp, executed: Executed) -> None:
        for storage in _storages(executed.results if op.view else executed.writes):
            op.memory = self._memories.setdefault(storage, [])
            op.memory.append(op)
        if op.view:
            viewed = executed.reads[0]
            for storage in _storages([viewed] if viewed.is_inference() else []):
                self._layouts.setdefault(storage, (viewed.shape, viewed.stride(), viewed.storage_offset()))
            for storage in _storages([viewed]):
                self._given_views.setdefault(storage, [] if viewed._base is None else [viewed])
            return
        wholes = [self._whole_of(each) for each in executed.writes]
        wholes += [view for storage in _storages(executed.writes) for view in self._given_views.get(storage, [])]
        op.bases = tuple(map(self._fingerprint, wholes))
        if not (op.key.name.endswith("_like") or op.key.name.startswith("new_")):
            op.sources = self.writers_of(executed.reads)
        for storage in _storages([*executed.results, *executed.writes]):
            self._writers[storage] = op

    def _whole_of(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor._base is not None:
            return tensor._base
        layouts = [self._layouts[storage] for storage in _storages([tensor]) if storage in self._layouts]
        return tensor.as_strided(*layouts[0]) if layouts else tensor


def _storages(tensors: list[torch.Tensor]) -> list[Any]:
    return [each.untyped_storage() for each in tensors if each.layout == torch.strided]
