"""Which op last wrote each piece of memory, and which ops share one."""

import weakref
from typing import Any

import torch

from harness.run.eager.op import EagerOp
from harness.run.tracer import Executed


class Memory:
    """Each table is by storage."""

    def __init__(self) -> None:
        self._writers: weakref.WeakKeyDictionary[Any, EagerOp] = weakref.WeakKeyDictionary()
        self._memories: weakref.WeakKeyDictionary[Any, list[EagerOp]] = weakref.WeakKeyDictionary()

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
            return
        if not (op.key.name.endswith("_like") or op.key.name.startswith("new_")):
            op.sources = self.writers_of(executed.reads)
        for storage in _storages([*executed.results, *executed.writes]):
            self._writers[storage] = op


def _storages(tensors: list[torch.Tensor]) -> list[Any]:
    return [each.untyped_storage() for each in tensors if each.layout == torch.strided]
