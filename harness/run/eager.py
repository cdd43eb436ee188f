"""The eager run's log: each op with the annotations that were in force. All expected marks come from here."""

import contextlib
import os
import sys
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any
from unittest import mock

import torch

from harness.core.graphs import Marks
from harness.run.calls import Watcher
from harness.run.compat.autograd import autograd_number, checkpoint_role, last_autograd_number
from harness.run.compat.fx import current_annotations
from harness.run.compat.ops import is_random, is_view
from harness.run.frames import is_users
from harness.run.marks import marks_of, request_of
from harness.run.tracer import Executed, Key, Tracer

# Autograd makes these for writes through views. No one op of the program owns them.
_OWNERLESS = ("CopySlices", "AsStridedBackward")
SUM_OF_GRADIENTS = "sum of gradients"


@dataclass(eq=False)
class EagerOp:
    key: Key
    marks: Marks | None  # None where the rules allow more than one answer
    backward: bool
    view: bool
    line: str
    module: str
    checkpointed: bool = False
    recomputed: bool = False
    origin: str = ""  # for a backward op, the autograd node that ran it, or SUM_OF_GRADIENTS
    sources: list["EagerOp"] = field(default_factory=list)
    reads_no_values: bool = False  # its operands are all empty
    live: bool = False  # a result depends on it


class EagerLog(Watcher):
    def __init__(self, module_names: dict[int, str]) -> None:
        self.ops: list[EagerOp] = []
        self.config_names: set[str] = set()
        self.has_writes = False
        self.uses: set[str] = set()  # features of torch that no single op shows
        self.writes_outside = False  # to a tensor that was there before the call
        self._tracer = Tracer(self._log)
        self._module_names = module_names
        self._modules = [""]
        self._owners: dict[int, EagerOp] = {}  # by autograd sequence number
        self._node: Any = None
        self._in_backward = False
        self._writers: weakref.WeakKeyDictionary[Any, EagerOp] = weakref.WeakKeyDictionary()

    @contextlib.contextmanager
    def forward(self) -> Iterator[None]:
        apply = vars(torch.autograd.Function)["apply"]

        def logged_apply(function: type, *args: Any, **kwargs: Any) -> Any:
            # A custom function's backward belongs to the call, not to one op of its forward.
            number, start = last_autograd_number() + 1, len(self.ops)
            owner = self._here(Key("apply", (), ()), view=False)
            self.uses.add("autograd.Function")
            result = apply.__get__(None, function)(*args, **kwargs)
            if any(op.marks != owner.marks for op in self.ops[start:]):
                owner.marks = None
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
            self._tracer,
        ):
            yield

    @contextlib.contextmanager
    def backward(self, outputs: list[torch.Tensor]) -> Iterator[None]:
        self._in_backward = True
        with contextlib.ExitStack() as stack:
            nodes = {each.grad_fn for each in outputs if each.grad_fn}
            pending: list[Any] = list(nodes)
            while pending:
                node = pending.pop()
                stack.enter_context(node.register_prehook(lambda _, node=node: setattr(self, "_node", node)))
                stack.enter_context(node.register_hook(lambda *_: setattr(self, "_node", None)))
                following = {each for each, _ in node.next_functions if each} - nodes
                nodes |= following
                pending += following
            with self._tracer:
                yield

    def read(self, tensor: torch.Tensor) -> torch.Tensor:
        pending = self._writers_of([tensor])
        while pending:
            op = pending.pop()
            if not op.live:
                op.live = True
                pending += op.sources
        return super().read(tensor)

    def _writers_of(self, tensors: list[torch.Tensor]) -> list[EagerOp]:
        storages = [each.untyped_storage() for each in tensors if each.layout == torch.strided]
        return [self._writers[storage] for storage in storages if storage in self._writers]

    def _log(self, executed: Executed) -> None:
        op = self._here(executed.key, is_view(executed.op))
        op.reads_no_values = bool(executed.reads) and not any(each.numel() for each in executed.reads)
        if op.checkpointed and is_random(executed.op):
            self.uses.add("a draw in a checkpoint")
        if not self._in_backward:
            self._owners.setdefault(last_autograd_number(), op)
            self.has_writes |= bool(executed.writes)
            self.writes_outside |= len(self._writers_of(executed.writes)) < len(executed.writes)
        elif op.recomputed:
            op.marks = None  # marks round the checkpoint are not in force now; the first run's op speaks for it
        else:
            self._inherit(op)
        if not op.view:
            if not (op.key.name.endswith("_like") or op.key.name.startswith("new_")):
                op.sources = self._writers_of(executed.reads)
            for tensor in (*executed.results, *executed.writes):
                if tensor.layout == torch.strided:
                    self._writers[tensor.untyped_storage()] = op
        self.ops.append(op)

    def _inherit(self, op: EagerOp) -> None:
        if self._node is None:
            op.origin = SUM_OF_GRADIENTS
            return
        op.origin = self._node.name().rpartition("::")[2]
        owner = self._owners.get(autograd_number(self._node))
        if owner is None or owner.marks is None or op.marks is None or op.origin.startswith(_OWNERLESS):
            op.marks = None
            return
        clash = any(owner.marks.get(key, value) != value for key, value in op.marks.items())
        op.marks = None if clash else {**owner.marks, **op.marks}
        op.line, op.module, op.checkpointed = owner.line, owner.module, owner.checkpointed

    def _here(self, key: Key, view: bool) -> EagerOp:
        annotations = current_annotations()
        if request := request_of(annotations):
            self.config_names.update(name for name, _ in request.configs)
        op = EagerOp(key, marks_of(annotations), self._in_backward, view, "", self._modules[-1])
        frame: FrameType | None = sys._getframe(3)
        while frame and frame.f_code.co_name != "call_eagerly":
            filename = frame.f_code.co_filename
            if is_users(filename):
                op.line = op.line or f"{os.path.basename(filename)}:{frame.f_lineno}"
            elif filename == torch.fx.traceback.__file__:
                self.uses.add("annotate_fn")
            elif role := checkpoint_role(frame):
                op.checkpointed = True
                op.recomputed |= role == "recompute"
                if role == "policy":
                    self.uses.add("a selective checkpoint")
            frame = frame.f_back
        return op
