"""The eager run's log: each op with the annotations that were in force. All expected marks come from here."""

import contextlib
import linecache
import os
import sys
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any
from unittest import mock

import torch
from torch.utils.checkpoint import CheckpointPolicy

from harness.core.graphs import Marks
from harness.run.calls import Watcher
from harness.run.compat.annotations import OpenMarks, current_annotations
from harness.run.compat.autograd import (
    around_each_backward,
    around_each_policy,
    autograd_number,
    checkpoint_role,
    last_autograd_number,
    nodes_behind,
)
from harness.run.compat.collectives import COLLECTIVE, is_collective
from harness.run.compat.ops import is_random, is_view, noting_idle_dropouts
from harness.run.frames import is_users
from harness.run.marks import marks_of, request_of
from harness.run.tracer import Executed, Key, Tracer

# Autograd makes these for writes through views. No one op owns them, so they may carry no marks.
_OF_A_WRITTEN_VIEW = ("CopySlices", "AsStridedBackward")
SUM_OF_GRADIENTS = "sum of gradients"


@dataclass(eq=False)
class EagerOp:
    key: Key
    marks: Marks | None  # None where the rules allow more than one answer
    backward: bool
    view: bool
    line: str
    module: str
    index: int
    outer_marks: Marks | None = None  # those round the outermost higher-order op that it runs in
    inlined_marks: Marks | None = None  # the same, once nested compile regions are inlined
    either: list[Marks] = field(default_factory=list)  # the answers allowed where `marks` is None, if they are known
    unlinked: bool = False  # of the backward of a write, which torch does not trace back to that write
    random: bool = False
    block: int | None = None  # the innermost checkpointed block that it runs in
    checkpointed: bool = False
    recomputed: bool = False
    must_be_saved: bool = False  # by the policy of a selective checkpoint
    origin: str = ""  # for a backward op, the autograd node that ran it, or SUM_OF_GRADIENTS
    owner: "EagerOp | None" = None  # for a backward op, the forward op that made that node, if one did
    sources: list["EagerOp"] = field(default_factory=list)  # the ops that last wrote what it reads
    memory: list["EagerOp"] = field(default_factory=list)  # for a view or a write: all those on the same storage
    bases: tuple[int, ...] = ()  # for a write: the bits of the whole tensor afterwards
    reads_no_values: bool = False  # its operands are all empty
    live: bool = False  # a result depends on it
    kept: bool = False  # its result is still alive when the backward begins

    @property
    def on_written_memory(self) -> bool:
        return not all(each.view for each in self.memory)


class EagerLog(Watcher):
    def __init__(self, module_names: dict[int, str]) -> None:
        self.ops: list[EagerOp] = []
        self.source_lines: dict[str, str] = {}
        self.config_names: set[str] = set()
        self.foreign_keys: set[str] = set()  # of marks that torch holds open, though this thread did not open them
        self.idle_dropouts: list[Marks] = []  # the marks round each
        self.has_writes = False
        self.uses: set[str] = set()  # features of torch that no single op shows
        self.writes_outside = False  # to a tensor that was there before the call
        self.writes_a_gradient_outside = False  # such a tensor may now hold a value that needs one
        self.needs_a_gradient = False  # some operand does, though perhaps no result
        self.reads_a_number = False
        self.read_by_python: list[tuple[int, EagerOp]] = []  # ops whose results became numbers, and when
        self.tracer = Tracer(self._log, self._log_number)
        self._open = OpenMarks()
        self._module_names = module_names
        self._modules = [""]
        self._owners: dict[int, EagerOp] = {}  # by autograd sequence number
        self._owners_of_writes: dict[int, EagerOp] = {}
        self._node: Any = None
        self._in_backward = False
        self._blocks: dict[FrameType, int] = {}
        self._writers: weakref.WeakKeyDictionary[Any, EagerOp] = weakref.WeakKeyDictionary()
        self._memories: weakref.WeakKeyDictionary[Any, list[EagerOp]] = weakref.WeakKeyDictionary()
        # Of the inference tensors that were viewed. Such a view does not know its base.
        self._layouts: weakref.WeakKeyDictionary[Any, tuple[Any, ...]] = weakref.WeakKeyDictionary()
        # An input that is a view is all that a graph sees of its memory.
        self._given_views: weakref.WeakKeyDictionary[Any, list[torch.Tensor]] = weakref.WeakKeyDictionary()
        self._copies: dict[int, EagerOp] = {}

    @contextlib.contextmanager
    def forward(self) -> Iterator[None]:
        apply = vars(torch.autograd.Function)["apply"]

        def logged_apply(function: type, *args: Any, **kwargs: Any) -> Any:
            # A custom function's backward belongs to the call, not to one op of its forward.
            number, start = last_autograd_number() + 1, len(self.ops)
            owner = self._here(Key("apply", (), ()), view=False)
            self.uses.add("autograd.Function")
            result = apply.__get__(None, function)(*args, **kwargs)
            if inner := [op.marks for op in self.ops[start:] if op.marks is not None and op.marks != owner.marks]:
                owner.either, owner.marks = [owner.marks or {}, *inner], None
            self._owners[number] = owner
            return result

        def enter(module: torch.nn.Module, _: Any) -> None:
            self._modules.append(self._module_names.get(id(module), self._modules[-1]))

        def leave(*_: Any) -> None:
            self._modules.pop()

        hooks = torch.nn.modules.module
        with (
            hooks.register_module_forward_pre_hook(enter),
            hooks.register_module_forward_hook(leave, always_call=True),
            mock.patch.object(torch.autograd.Function, "apply", classmethod(logged_apply)),
            around_each_backward(lambda outputs, _: self._following_nodes(outputs)),
            around_each_policy(self._noting_the_policy),
            noting_idle_dropouts(self._log_idle_dropout),
            self._open.following(),
            self.tracer,
        ):
            yield
        self._blocks.clear()

    @contextlib.contextmanager
    def backward(self, outputs: list[torch.Tensor]) -> Iterator[None]:
        with self._following_nodes(outputs), self._open.following(), self.tracer:
            yield
        self._blocks.clear()

    @contextlib.contextmanager
    def _following_nodes(self, outputs: list[torch.Tensor]) -> Iterator[None]:
        """Through one backward: the harness's, or one that the case runs itself."""
        before = self._in_backward, self._node
        if not self._in_backward:
            for op in self._writers.values():
                op.kept = True
        self._in_backward = True
        with contextlib.ExitStack() as stack:
            for node in nodes_behind(outputs):
                stack.enter_context(node.register_prehook(lambda _, node=node: setattr(self, "_node", node)))
                stack.enter_context(node.register_hook(lambda *_: setattr(self, "_node", None)))
            yield
        self._in_backward, self._node = before

    @contextlib.contextmanager
    def _noting_the_policy(self) -> Iterator[list[Any]]:
        start, answers = len(self.ops), list[Any]()
        yield answers
        for op in self.ops[start:]:
            op.must_be_saved = answers in ([CheckpointPolicy.MUST_SAVE], [True])

    def read(self, tensor: torch.Tensor) -> torch.Tensor:
        copy, pending = super().read(tensor), self._writers_of([tensor])
        if pending:
            self._copies[id(copy)] = pending[0]
        while pending:
            op = pending.pop()
            if not op.live:
                op.live = True
                pending += op.sources
        return copy

    @property
    def opened_keys(self) -> set[Any]:
        """Of all marks, those that hold no op too."""
        return self._open.opened

    def makers_of(self, values: dict[str, Any]) -> dict[str, EagerOp]:
        """The op that last wrote each of this call's results."""
        return {name: self._copies[id(value)] for name, value in values.items() if id(value) in self._copies}

    def _writers_of(self, tensors: list[torch.Tensor]) -> list[EagerOp]:
        return [self._writers[storage] for storage in _storages(tensors) if storage in self._writers]

    def _log_idle_dropout(self) -> None:
        self.idle_dropouts.append(marks_of(self._open.now()))
        self.uses.add("an idle dropout")

    def _log_number(self, reads: list[torch.Tensor]) -> None:
        self.reads_a_number = True
        self.read_by_python += [(len(self.ops), op) for op in self._writers_of(reads)]

    def _log(self, executed: Executed) -> None:
        op = self._here(executed.key, is_view(executed.op))
        op.random = is_random(executed.op)
        op.reads_no_values = bool(executed.reads) and not any(each.numel() for each in executed.reads)
        if is_collective(executed.op):
            self.uses.add(COLLECTIVE)
        if op.random:
            self.uses.add("a draw")
        if op.checkpointed and op.random:
            self.uses.add("a draw in a checkpoint")
        if not self._in_backward:
            self._own_autograd_nodes(op)
            self.needs_a_gradient = self.needs_a_gradient or any(each.requires_grad for each in executed.reads)
            self.has_writes |= bool(executed.writes)
            self.writes_outside |= len(self._writers_of(executed.writes)) < len(executed.writes)
            if self.writes_outside and executed.writes and torch.is_grad_enabled():
                self.writes_a_gradient_outside |= any(each.requires_grad for each in executed.reads)
        elif op.recomputed:
            op.marks = None  # marks round the checkpoint are not in force now; the first run's op speaks for it
        else:
            self._inherit(op)
        self._follow_memory(op, executed)
        self.ops.append(op)

    def _own_autograd_nodes(self, op: EagerOp) -> None:
        number = last_autograd_number()
        if number not in self._owners:
            self._owners[number] = op
            # A write that needs its old values makes its own node, and then one for the copy that keeps them.
            if op.key.name == "clone" and number - 1 not in self._owners:
                self._owners_of_writes[number - 1] = op

    def _follow_memory(self, op: EagerOp, executed: Executed) -> None:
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
        op.bases = tuple(map(self.tracer.fingerprint, wholes))
        if not (op.key.name.endswith("_like") or op.key.name.startswith("new_")):
            op.sources = self._writers_of(executed.reads)
        for storage in _storages([*executed.results, *executed.writes]):
            self._writers[storage] = op

    def _whole_of(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor._base is not None:
            return tensor._base
        layouts = [self._layouts[storage] for storage in _storages([tensor]) if storage in self._layouts]
        return tensor.as_strided(*layouts[0]) if layouts else tensor

    def _inherit(self, op: EagerOp) -> None:
        if self._node is None:
            op.origin = SUM_OF_GRADIENTS
            if op.marks:
                self.uses.add("a marked hook")
            return
        op.origin = self._node.name().rpartition("::")[2]
        owner, own = self._owners.get(autograd_number(self._node)), op.marks or {}
        op.marks = op.outer_marks = op.inlined_marks = None
        if op.origin.startswith(_OF_A_WRITTEN_VIEW) and not _is_a_plain_as_strided(owner):
            op.unlinked = True
            op.either = [{}, *(each.marks for each in self.ops if each.on_written_memory and each.marks)]
            return
        if owner is None and (write := self._owners_of_writes.get(autograd_number(self._node))):
            op.unlinked = True
            op.either = [{}, write.marks or {}]
        if owner is None:
            return
        op.line, op.module, op.checkpointed = owner.line, owner.module, owner.checkpointed
        op.outer_marks, op.inlined_marks = owner.outer_marks, owner.inlined_marks
        op.owner = owner if owner.key.results else None  # a custom function's call is no op
        # Where a mark in a custom backward meets one of the same key round its forward, either may win.
        for marks in owner.either if owner.marks is None else [owner.marks]:
            op.either += [{**marks, **own}, {**own, **marks}]
        if op.either and op.either.count(op.either[0]) == len(op.either):
            op.marks, op.either = op.either[0], []

    def _here(self, key: Key, view: bool) -> EagerOp:
        annotations = self._open.now()
        self.foreign_keys.update(map(str, current_annotations().keys() - annotations.keys()))
        if request := request_of(annotations):
            self.config_names.update(name for name, _ in request.configs)
        op = EagerOp(key, marks_of(annotations), self._in_backward, view, "", self._modules[-1], len(self.ops))
        outer, inlined = self._open.round_bodies(), self._open.round_bodies(inlined=["invoke_subgraph"])
        op.outer_marks = op.marks if _same_objects(outer, annotations) else marks_of(outer)
        op.inlined_marks = op.marks if _same_objects(inlined, annotations) else marks_of(inlined)
        frame: FrameType | None = sys._getframe(3)
        while frame and frame.f_code.co_name != "call_eagerly":
            filename = frame.f_code.co_filename
            if is_users(filename):
                if not op.line:
                    op.line = f"{os.path.basename(filename)}:{frame.f_lineno}"
                    self.source_lines[op.line] = linecache.getline(filename, frame.f_lineno).strip()
            elif filename == torch.fx.traceback.__file__:
                self.uses.add("annotate_fn")
            elif role := checkpoint_role(frame):
                self._in_checkpoint(op, role, frame)
            frame = frame.f_back
        return op

    def _in_checkpoint(self, op: EagerOp, role: str, frame: FrameType) -> None:
        op.checkpointed = True
        op.recomputed |= role == "recompute"
        if role == "policy":
            self.uses.add("a selective checkpoint")
        elif role == "block" and op.block is None:
            op.block = self._blocks.setdefault(frame, op.index)


def _is_a_plain_as_strided(op: EagerOp | None) -> bool:
    return op is not None and op.key.name.startswith("as_strided") and not op.on_written_memory


def _storages(tensors: list[torch.Tensor]) -> list[Any]:
    return [each.untyped_storage() for each in tensors if each.layout == torch.strided]


def _same_objects(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return first.keys() == second.keys() and all(first[key] is second[key] for key in first)
